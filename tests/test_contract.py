"""What holds for every estimator."""

import gc
import io
import json
import pickle
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import joblib
import numba.core.event
import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import seqembed as se
from seqembed import baselines
from seqembed.outputs import vector_columns

METHODS = {
    "nas": "transform",
    "collective": "transform",
    "dynamic": "transform",
    "structured": "transform",
    "graph_detector": "score_samples",
    "detector": "score_samples",
    "segmenter": "predict",
    "classifier": "predict_proba",
    "textcnn": "predict_proba",
    "regressor": "predict",
}


@pytest.fixture(params=METHODS)
def fitted(request):
    method = METHODS[request.param]
    return request.getfixturevalue(request.param), lambda model, corpus: getattr(model, method)(corpus)


def test_a_row_ignores_its_batch_mates(fitted, corpus):
    model, output = fitted
    together = output(model, corpus)
    assert len(together) == len(corpus)
    for row in (corpus.lengths.argmin(), corpus.lengths.argmax()):
        np.testing.assert_allclose(output(model, corpus[[row]])[0], together[row], atol=1e-4)
    assert len(output(model, corpus[:0])) == 0


def test_empty_and_unseen_rows_give_finite_results(fitted, tables):
    model, output = fitted
    events = tables[0].iloc[:3].assign(item="never seen", price=[np.nan, -1e9, 1e9])
    attributes = tables[1].iloc[:2].assign(user="stranger", age=None)
    assert np.isfinite(output(model, se.Corpus.from_events(events, values=["price"], attributes=attributes))).all()


def test_missing_inputs_are_refused(fitted, sentences, corpus):
    model, output = fitted
    if isinstance(model, se.StructuredEncoder):  # it reads items alone
        np.testing.assert_array_equal(output(model, sentences), output(model, corpus))
        return
    with pytest.raises(se.InputError, match="fitted with times"):
        output(model, sentences)


def test_copies_give_the_same_results(fitted, corpus, tmp_path):
    model, output = fitted
    expected = output(model, corpus)
    model.save(tmp_path / "saved")
    se.load(tmp_path / "saved").save(tmp_path / "again")
    joblib.dump(model, tmp_path / "dumped")
    for copy in (se.load(tmp_path / "again"), joblib.load(tmp_path / "dumped", "r"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(output(copy, corpus), expected)
        assert repr(copy) == repr(model)


def test_scikit_learns_pandas_output_changes_no_result(fitted, corpus):
    model, output = fitted
    expected = output(model, corpus)
    with sklearn.config_context(transform_output="pandas"):
        np.testing.assert_array_equal(output(model, corpus), expected)


def test_what_builds_on_an_encoder_works_under_pandas_output(nas, corpus):
    def results():
        detector = se.OutlierDetector(se.NAS(8, False, 1), "knn").fit(corpus[:60])
        page, attributes = se.report(corpus[:60], nas, detector=detector), baselines.encoded_attributes(corpus)
        return page.html, list(detector.outlier_scores_), list(vector_columns(nas, corpus)["nas1"]), attributes.nnz

    expected = results()
    with sklearn.config_context(transform_output="pandas"):
        assert results() == expected


def test_a_clone_is_unfitted(fitted, corpus, tmp_path):
    model, output = fitted
    for use in (lambda: output(clone(model), corpus), lambda: clone(model).save(tmp_path / "model")):
        with pytest.raises(NotFittedError):
            use()


def test_threads_share_a_model(fitted, corpus):
    model, output = fitted
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(output, [model] * 8, [corpus] * 8)), [output(model, corpus)] * 8)


def test_the_file_is_json_and_plain_arrays_without_ids(fitted, tmp_path):
    fitted[0].save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        manifest, *arrays = archive.namelist()
        assert json.loads(archive.read(manifest))["format_version"] == 2
        assert b"s00003" not in archive.read(manifest)
        assert all(np.load(io.BytesIO(archive.read(name))).dtype.kind in "bfiu" for name in arrays)


def test_every_length_in_a_loop_compiles_nothing_and_keeps_nothing(fitted, tables):
    model, output = fitted
    events, attributes = tables[0].iloc[:100].assign(id="s00000"), tables[1].iloc[:1]
    whole = se.Corpus.from_events(events, values=["price"], attributes=attributes)
    rows = [whole.before({"id": ["s00000"], "at": [time]}, "at") for time in events["time"][::4]]
    output(model, rows[-1])
    with numba.core.event.install_recorder("numba:compile") as compiled:
        tracemalloc.start()
        for row in rows:
            output(model, row)
        gc.collect()
        kept = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert (compiled.buffer, kept < 200_000) == ([], True)
