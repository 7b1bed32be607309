"""An XES process log (IEEE 1849) as a table of its events or of its cases."""

import logging
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.parsers import expat

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .names import NO_EVENTS, matching

logger = logging.getLogger(__name__)
NAME, TIMESTAMP = "concept:name", "time:timestamp"
_STANDARD = {f"case:{NAME}": "id", NAME: "item", TIMESTAMP: "time"}
_TEXTS = ("string", "date", "id")
_TYPES = {"int": pa.int64(), "float": pa.float64(), "boolean": pa.bool_()}
Record = dict[str, str]  # the attributes of a trace or an event


@dataclass
class Log:
    """Filled in by expat. Attributes of attributes, and lists of them, are passed over."""

    classifiers: dict[str, str] = field(default_factory=dict)  # their keys, by name
    defaults: dict[str, Record] = field(default_factory=lambda: {"trace": {}, "event": {}})
    traces: list[Record] = field(default_factory=list)
    events: list[Record] = field(default_factory=list)
    owners: list[int | None] = field(default_factory=list)  # each event's trace
    kinds: set[tuple[str, str]] = field(default_factory=set)  # each key, with every type that it has
    _open: list[Record | None] = field(default_factory=list)

    def start(self, tag: str, given: Record) -> None:
        tag, depth = tag.rpartition(":")[2], len(self._open)
        record: Record | None = None
        if tag in _TEXTS or tag in _TYPES:
            if depth and (parent := self._open[-1]) is not None and "key" in given and "value" in given:
                parent[given["key"]] = given["value"]
                self.kinds.add((given["key"], tag))
        elif tag == "event" and depth:
            self.events.append(record := {})
            self.owners.append(len(self.traces) - 1 if depth > 1 else None)
        elif tag == "trace" and depth == 1:
            self.traces.append(record := {})
        elif tag == "global":
            record = self.defaults.get(given.get("scope", "event"))
        elif tag == "classifier" and given.get("scope", "event") == "event":
            self.classifiers[given.get("name", "")] = given.get("keys", "")
        if not depth and tag != "log":
            raise expat.ExpatError(f"it starts with <{tag}>, and an XES log with <log>")
        self._open.append(record)

    def end(self, tag: str) -> None:
        self._open.pop()


def read_log(
    path: Path, expected: Sequence[str], cases: bool, classifier: Sequence[str] | None
) -> tuple[pa.Table, list[str] | None]:
    """The table, and the keys that make up its ``item``: the ``classifier``, or else the log's own.

    Unless asked for by their XES keys, the standard ones are id, item and time, and a case's lose their prefix.
    """
    log = _parsed(path)
    columns = _columns(log.traces, log.defaults["trace"], log.kinds) | {NAME: _trace_ids(log.traces)}
    columns = {f"case:{key}": cells for key, cells in columns.items()}
    keys = None
    if not cases:
        columns = _event_columns(log, columns)
        if not matching(NAME, expected):
            keys = _activity_keys(log, list(columns), classifier)
            texts = [columns[key].cast(pa.string()) for key in keys]
            columns["item"] = pc.binary_join_element_wise(texts[0], *(text.fill_null("") for text in texts[1:]), "+")
            columns.pop(NAME, None)
    names = {name: _STANDARD.get(name, name.removeprefix("case:") if cases else name) for name in columns}
    names = {name: name if matching(name, expected) else short for name, short in names.items()}
    standard = {names[name] for name in _STANDARD if name in names}
    kept = [name for name in columns if name in _STANDARD or names[name] not in standard]
    return pa.table([columns[name] for name in kept], [names[name] for name in kept]), keys


def _parsed(path: Path) -> Log:
    log, parser = Log(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = log.start, log.end
    try:
        with pa.input_stream(path, buffer_size=1 << 20) as file:
            parser.ParseFile(file)
    except (expat.ExpatError, ValueError, LookupError, OSError) as error:
        raise InputError(f"{path} is not a whole XES log: {error}.") from error
    if not log.traces:
        raise InputError(f"{path} holds no traces.")
    return log


def _columns(records: list[Record], defaults: Record, kinds: set[tuple[str, str]]) -> dict[str, pa.Array]:
    """A global default fills in for an attribute that is left out, unless it is a date: those are placeholders."""
    columns = {}
    for key in {key: None for record in records for key in record}:
        tags = {tag for other, tag in kinds if other == key}
        default = None if "date" in tags else defaults.get(key)
        text = pa.array([record.get(key, default) for record in records], pa.string())
        columns[key] = _typed(text, "float" if tags == {"int", "float"} else tags.pop() if len(tags) == 1 else "string")
    return columns


def _typed(text: pa.Array, tag: str) -> pa.Array:
    try:
        return text.cast(_TYPES.get(tag, pa.string()))
    except pa.ArrowInvalid:  # then it is read as the text of a CSV file is
        return text


def _trace_ids(traces: list[Record]) -> pa.Array:
    """Traces of one name are still separate cases: ``c``, ``c#2`` and so on. One without a name has its position."""
    names = [trace.get(NAME) or str(at) for at, trace in enumerate(traces)]
    taken, seen = set(names), Counter[str]()
    for at, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}#{seen[name]}" in taken:
                seen[name] += 1
            names[at] = f"{name}#{seen[name]}"
    return pa.array(names, pa.string())


def _event_columns(log: Log, cases: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """A row per event with its case's attributes, and a row that stands for each empty trace."""
    owners = pd.Series(log.owners, dtype="Int64")
    empty = pd.RangeIndex(len(log.traces)).difference(owners.dropna().astype(int))
    owners = pd.concat([owners, pd.Series(empty, dtype="Int64")], ignore_index=True).sort_values(kind="stable")
    is_empty = owners.index.to_numpy() >= len(log.events)
    rows = pa.array(owners.index.to_numpy(), mask=is_empty)
    columns = {key: cells.take(rows) for key, cells in _columns(log.events, log.defaults["event"], log.kinds).items()}
    if TIMESTAMP in columns:
        times = _filled_times(columns.pop(TIMESTAMP), log.defaults["event"].get(TIMESTAMP, ""), owners, is_empty)
        columns |= {} if times.null_count == len(times) else {TIMESTAMP: times}
    traces = pa.array(owners, pa.int64())
    return columns | {name: cells.take(traces) for name, cells in cases.items()} | {NO_EVENTS: pa.array(is_empty)}


def _filled_times(times: pa.Array, default: str, owners: pd.Series, is_empty: Any) -> pa.Array:
    """An event without a time keeps its place in its trace, at the time of its neighbour."""
    cells = times.to_pandas()
    cells = cells.mask(cells == default) if default.startswith("1970-01-01") else cells
    lacking = int((cells.isna() & ~is_empty).sum())
    if lacking and cells.notna().any():
        logger.warning("%d event(s) have no time, and take that of the event beside them.", lacking)
        traces = owners.fillna(-1).to_numpy(int)
        cells = cells.groupby(traces).ffill().groupby(traces).bfill().ffill().bfill()
    return pa.array(cells, times.type, from_pandas=True)


def _activity_keys(log: Log, columns: list[str], classifier: Sequence[str] | None) -> list[str]:
    """Of the classifier that is named for activities, or else of the first that uses the events' names."""
    by_rank = sorted(log.classifiers.items(), key=lambda pair: "activity" not in pair[0].lower())
    choices = [list(classifier or [])]
    for name, keys in by_rank:
        if "activity" in name.lower() or NAME in keys:
            choices += [[keys], shlex.split(keys) if keys.count("'") % 2 == 0 else []]
    for keys_in_order in [*choices, [NAME]]:
        if keys_in_order and set(keys_in_order) <= set(columns):
            return keys_in_order
    raise InputError("The log's events have no concept:name, and no activity classifier that names them.")
