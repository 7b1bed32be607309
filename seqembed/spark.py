"""Embeddings, outlier scores and predictions for a Spark DataFrame of events, and a training corpus from one.

Each function takes the keywords of `Corpus.from_events`. A model supplies the columns that it was fitted on.
"""

import copy
import hashlib
import os
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from . import outputs
from .data.corpus import Corpus
from .data.names import matching, names_of
from .data.spelling import Spelling
from .data.tables import HEAD_ROWS, Table
from .data.time_columns import chosen_times
from .data.writing import result_table
from .errors import InputError, nearest, needs_extra
from .estimators.base import Encoder, Estimator, load
from .estimators.nas import NAS
from .estimators.outliers.detector import OutlierDetector
from .estimators.supervised.model import SupervisedModel

with needs_extra("spark"):
    from pyspark.sql import Column, DataFrame, functions

_loaded: dict[str, Any] = {}  # the one model that this worker holds, by its digest


def embed(events: DataFrame, model: Any, attributes: DataFrame | None = None, **options: Any) -> DataFrame:
    """A row per sequence: its id and its ``vector``, an array of floats. ``model`` is an encoder, or its file."""
    return _scored(events, _opened(model, Encoder, "a NAS or a graph encoder"), attributes, options, _vector_column)


def outliers(events: DataFrame, model: Any, attributes: DataFrame | None = None, **options: Any) -> DataFrame:
    """A row per sequence: its id and the columns of `OutlierDetector.explain`."""
    detector = _opened(model, OutlierDetector, "an OutlierDetector")
    return _scored(events, detector, attributes, options, outputs.outlier_columns)


def predict(events: DataFrame, model: Any, attributes: DataFrame | None = None, **options: Any) -> DataFrame:
    """A row per sequence: its id, its ``prediction`` and each class's probability."""
    predictor = _opened(model, SupervisedModel, "a classifier or a regressor")
    return _scored(events, predictor, attributes, options, outputs.prediction_columns)


def write_corpus(
    events: DataFrame, path: str | os.PathLike[str], attributes: DataFrame | None = None, **options: Any
) -> Corpus:
    """Stream the events to the driver, a partition at a time, and build a ``.corpus`` file on its disk."""
    options = _with_times(events, options)
    names = _event_columns(events, options)
    events = events.select(*(_column(name).alias(f"c{at}") for at, name in enumerate(names)))
    parts = events.mapInArrow(_serialised, "batch binary").toLocalIterator()
    batches = (batch.rename_columns(names) for part in parts for batch in pa.ipc.open_stream(bytes(part.batch)))
    schema = pa.schema(zip(names, events.limit(0).toArrow().schema.types, strict=True))
    reader = pa.RecordBatchReader.from_batches(schema, (batch.cast(schema) for batch in batches))
    return Corpus.from_events(
        reader, attributes=None if attributes is None else attributes.toArrow(), path=path, **options
    )


def _serialised(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
            writer.write_batch(batch)
        yield pa.record_batch({"batch": [sink.getvalue().to_pybytes()]})


def _opened(model: Any, kind: type, wanted: str) -> Any:
    model = model if isinstance(model, Estimator) else load(model)
    if not isinstance(model._fitted(), kind):
        raise InputError(f"This needs {wanted}; got a {type(model).__name__}.")
    return model


def _vector_column(encoder: Any, corpus: Corpus) -> outputs.Columns:
    vectors = encoder._matrix(corpus)
    lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    return {"vector": lists.cast(pa.list_(pa.float32()))}


def _column(name: str) -> Column:
    """Quoted, so that a dot or a backtick in a user's name is only a letter."""
    return functions.col("`" + name.replace("`", "``") + "`")


def _resolved(name: str, frame: DataFrame) -> str:
    if not (found := matching(name, frame.columns)):
        raise InputError(f"The DataFrame has no column {name!r}. {nearest(name, frame.columns)}")
    return found[0]


def _with_times(events: DataFrame, options: dict[str, Any]) -> dict[str, Any]:
    """The options, with the columns of times chosen once for all batches."""
    times = names_of(options.get("time", "auto") or [])
    if len(times) == 1:
        spelling = Spelling(time_format=options.get("time_format"), conventions=options.get("conventions", {}))
        head = Table(events.limit(HEAD_ROWS).toArrow(), "The DataFrame", spelling)
        times = chosen_times(head, times[0], _event_columns(events, options | {"time": []}))
    return options | {"time": times}


def _event_columns(events: DataFrame, options: dict[str, Any]) -> list[str]:
    names = [options.get("id", "id"), options.get("item", "item"), *names_of(options.get("values", ()))]
    return [_resolved(name, events) for name in (*names, *options["time"])]


def _grouped(events: DataFrame, names: list[str], attributes: DataFrame | None, wanted: list[str]) -> DataFrame:
    """A row per id: ``events``, in the frame's order, and its distinct rows of ``attributes``. Fields are numbered."""

    def record(frame: DataFrame, names: list[str], *leading: Column) -> Column:
        fields = [*leading, *(_column(_resolved(name, frame)) for name in names)]
        return functions.struct(*(field.alias(str(at)) for at, field in enumerate(fields)))

    rows = events.select(
        _column(names[0]).alias("id"), record(events, names[1:], functions.monotonically_increasing_id()).alias("event")
    )
    grouped = rows.groupBy("id").agg(functions.sort_array(functions.collect_list("event")).alias("events"))
    if attributes is None:
        return grouped
    key = _column(_resolved(names[0], attributes))
    if attributes.select(key).schema[0].dataType != grouped.schema[0].dataType:  # Spark would take '007' for 7
        key, grouped = key.cast("string"), grouped.withColumn("id", grouped["id"].cast("string"))
    rows = attributes.select(key.alias("id"), record(attributes, wanted).alias("row")).where("id is not null")
    return grouped.join(rows.groupBy("id").agg(functions.collect_set("row").alias("attributes")), "id", "full")


def _corpus(batch: pa.RecordBatch, names: list[str], wanted: list[str], options: dict[str, Any]) -> Corpus:
    """From rows of `_grouped`. Warnings would stay in the executors' logs, so what they would count is refused."""
    ids, events = batch["id"], batch["events"]
    fields = events.flatten().flatten()[1:]
    if ids.null_count or fields[0].null_count:
        raise InputError(f"Some events have no id or no item. Drop them first, as with dropna(subset={names[:2]}).")
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(events.value_lengths().fill_null(0))])
    table, attributes = pa.table([ids, *(pa.ListArray.from_arrays(offsets, field) for field in fields)], names), None
    if "attributes" in batch.schema.names:
        rows = batch["attributes"]
        if len(twice := ids.filter(pc.greater(rows.value_lengths(), 1))):
            raise InputError(f"The attributes have rows that share an id and differ, such as for {twice[0].as_py()!r}.")
        attributes = pa.table([ids, *pc.list_element(rows, 0).flatten()], [names[0], *wanted])
    return Corpus.from_events(table, attributes=attributes, **options)


def _scored(
    events: DataFrame,
    model: Any,
    attributes: DataFrame | None,
    options: dict[str, Any],
    columns: Callable[[Any, Corpus], outputs.Columns],
) -> DataFrame:
    options, wanted = model.reading_options() | options, model.features_.attribute_names
    if wanted and attributes is None:
        raise InputError(f"The model was fitted with attributes, such as {wanted[0]!r}. Give them as attributes=.")
    if options.get("item_separator"):
        raise InputError("Spark needs a row per event. Split and explode the items, and give item_separator=''.")
    options = _with_times(events, options)
    names = _event_columns(events, options)
    grouped = _grouped(events, names, attributes if wanted else None, wanted)
    shipped = copy.copy(model)._without_documents() if isinstance(model, NAS) else model
    pickled = pickle.dumps(shipped)  # from the driver to its own workers; a model's file is never a pickle
    digest = hashlib.sha256(pickled).hexdigest()

    def score(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in filter(len, batches):
            for part in _corpus(batch, names, wanted, options).chunks():
                yield from result_table(part, columns(_model(digest, pickled), part)).cast(schema).to_batches()

    example = _corpus(_example(grouped), names, wanted, options)
    kinds = events.sparkSession.createDataFrame(result_table(example, columns(model, example))).schema
    kinds.fields[0].dataType = grouped.schema["id"].dataType
    schema = grouped.mapInArrow(lambda batches: batches, kinds).limit(0).toArrow().schema
    return grouped.mapInArrow(score, kinds)


def _example(grouped: DataFrame) -> pa.RecordBatch:
    """One id without events, from which to learn the result's types."""
    schema = grouped.limit(0).toArrow().schema
    cells = [pa.array([0]).cast(field.type) if field.name == "id" else pa.nulls(1, field.type) for field in schema]
    return pa.record_batch(cells, schema.names)


def _model(digest: str, pickled: bytes) -> Any:
    if digest not in _loaded:
        _loaded.clear()
        _loaded[digest] = pickle.loads(pickled)
    return _loaded[digest]
