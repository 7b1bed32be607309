"""Real PySpark, in local mode with two workers, against the single process."""

import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

import seqembed as se

pytestmark = pytest.mark.skipif(not (shutil.which("java") or os.environ.get("JAVA_HOME")), reason="Spark needs Java")
ID, ITEM = 'a"; drop', "x.`y"


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.sql.session.timeZone": "UTC", "spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "4"}
    settings |= {"spark.sql.adaptive.enabled": "false", "spark.sql.execution.arrow.maxRecordsPerBatch": "50"}
    settings |= {"spark.driver.host": "127.0.0.1", "spark.ui.showConsoleProgress": "false"}
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="module")
def data(spark, tables):
    """Shuffled events with tied times, an id without events and one without attributes, under awkward names."""
    events = tables[0].query("id != 's00001'").sample(frac=1, random_state=0)
    events = events.assign(time=events["time"].dt.floor("min")).rename(columns={"id": ID, "item": ITEM})
    attributes = tables[1].query("id != 's00002'").rename(columns={"id": ID})
    options = {"id": ID, "item": ITEM, "values": ["price"]}
    frames = spark.createDataFrame(events), spark.createDataFrame(attributes)
    return *frames, options, se.Corpus.from_events(events, attributes=attributes, **options)


def by_id(frame, corpus):
    return frame.toPandas().set_index(ID).loc[corpus.ids]


def test_embeddings(data, nas, tmp_path):
    events, attributes, options, corpus = data
    nas.save(tmp_path / "model")
    found = by_id(se.spark.embed(events, tmp_path / "model", attributes, **options), corpus)
    np.testing.assert_allclose(np.stack(found["vector"]), nas.transform(corpus), atol=1e-5)


def test_outliers_and_predictions(data, detector, classifier):
    events, attributes, options, corpus = data
    found, expected = (
        by_id(se.spark.outliers(events, detector, attributes, **options), corpus),
        detector.explain(corpus),
    )
    np.testing.assert_allclose(found["score"], expected["score"], atol=1e-3)
    assert found["kind"].tolist() == expected["kind"].tolist()
    found = by_id(se.spark.predict(events, classifier, attributes, **options), corpus)
    np.testing.assert_allclose(found.filter(like="probability_"), classifier.predict_proba(corpus), atol=1e-5)
    assert found["prediction"].tolist() == classifier.predict(corpus).tolist()


def test_a_training_corpus(data, tmp_path):
    events, attributes, options, corpus = data
    written = se.spark.write_corpus(events, tmp_path / "train.corpus", attributes, **options)
    assert (list(written), written.ids.tolist()) == (list(corpus), corpus.ids.tolist())
    np.testing.assert_array_equal(written.contents.times, corpus.contents.times)
    pd.testing.assert_frame_equal(written.attributes, corpus.attributes)


def test_each_worker_loads_the_model_once(spark, plain_nas, tmp_path):
    class Noted:
        def __reduce__(self):
            return os.system, (f"echo $PPID >> '{tmp_path / 'loads'}'",)

    plain_nas.save(tmp_path / "model")
    model = se.load(tmp_path / "model")
    model.noted = Noted()
    events = spark.range(4000).selectExpr("cast(id % 1000 as int) as id", "'login' as item")
    assert se.spark.embed(events, model).count() == 1000  # in 20 batches and 4 tasks
    loads = (tmp_path / "loads").read_text().split()
    assert 1 <= len(loads) == len(set(loads)) <= 4


def test_refusals(data, spark, nas, plain_nas):
    events, attributes, options, _ = data
    with pytest.raises(se.InputError, match="no column 'id'"):
        se.spark.embed(events, nas, attributes)
    with pytest.raises(se.InputError, match="fitted with attributes"):
        se.spark.embed(events, nas, **options)
    with pytest.raises(se.InputError, match="needs an OutlierDetector"):
        se.spark.outliers(events, nas)
    with pytest.raises(Exception, match="no id or no item"):
        se.spark.embed(spark.createDataFrame([(1, "a"), (None, "b")], "id int, item string"), plain_nas).collect()
