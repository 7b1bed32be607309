"""ONNX files, run by onnxruntime on raw events, against the models that they came from."""

import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import seqembed as se
from seqembed.networks.architecture import random_weights
from seqembed.networks.heads import Head


@pytest.fixture(scope="module")
def awkward(tables):
    """Ordinary rows; one that is longer than the blog's window; unknown, missing and huge inputs; and an empty row."""
    events, attributes = tables[0][tables[0]["id"] < "s00012"].copy(), tables[1].iloc[:13].copy()
    events.loc[events["id"] > "s00005", "id"] = "s00011"
    events.loc[[1, 2, 3], "item"] = ["never seen", "PAY", "Pick Seats"]
    events.loc[[7, 8], "item"] = ["Pick seats", "lOgIn"]
    attributes.loc[2, "office"] = "mADRID"
    events.loc[[4, 5, 6], "price"] = [np.nan, -1e9, 1e300]
    attributes.loc[0, ["user", "age", "joined"]] = "stranger", None, None
    attributes.loc[1, "office"] = None
    return se.Corpus.from_events(events, values=["price"], attributes=attributes)


def through_onnx(model, corpus, tmp_path):
    se.export_onnx(model, tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx")
    session, attributes = onnxruntime.InferenceSession(tmp_path / "model.onnx"), corpus.attributes
    raw = {
        "items": np.array([item for row in corpus for item in row], object),
        "lengths": corpus.lengths,
        "times": corpus.contents.times / 1e6,
        "value:price": corpus.contents.values["price"],
        "attribute:age": attributes["age"].to_numpy(),
        "attribute:joined": (attributes["joined"] - pd.Timestamp(0)).dt.total_seconds().to_numpy(),
    } | {f"attribute:{name}": attributes[name].fillna("").to_numpy(object) for name in ("user", "office", "browser")}
    return session.run(None, {one.name: raw[one.name] for one in session.get_inputs()})[0], session


@pytest.mark.parametrize("name", ["nas", "plain_nas", "paper"])
def test_vectors(name, request, corpus, awkward, tmp_path):
    if name == "paper":
        model = se.NAS(5, False, 1, preset="paper", attribute_layers=2).fit(corpus[:60])
    else:
        model = request.getfixturevalue(name)
    for rows in (awkward, awkward[-1:], awkward[:1]):
        np.testing.assert_allclose(through_onnx(model, rows, tmp_path)[0], model.transform(rows), atol=1e-4)


@pytest.mark.parametrize(
    ("body", "blog"),
    [("nas", False), ("bilstm", False), ("bilstm", True), ("bigru", False), ("textcnn", False), ("textcnn", True)],
)
def test_every_head(body, blog, textcnn, awkward, tmp_path):
    textcnn.save(tmp_path / "model")
    model, rng = se.load(tmp_path / "model"), np.random.default_rng(0)
    head = Head(replace(model._ensemble.head.base, units=16), body, 2, blog)
    networks = [
        {name: array + 0.1 * name.endswith("bias") for name, array in random_weights(head.shapes(), rng).items()}
        for _ in range(2)
    ]
    model._ensemble = replace(model._ensemble, head=head, networks=networks)
    expected = model.predict_proba(awkward)
    assert expected[:, 0].std() > 1e-3
    found, session = through_onnx(model, awkward, tmp_path)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == [False, True]


def test_a_regressor(nas, corpus, awkward, tmp_path):
    model = se.SequenceRegressor(nas, ensemble=False, epochs=1).fit(corpus, corpus.lengths)
    np.testing.assert_allclose(through_onnx(model, awkward, tmp_path)[0][:, 0], model.predict(awkward), atol=1e-4)


def test_nothing_is_exported_in_part(classifier, detector, tmp_path):
    with pytest.raises(se.InputError, match="ensemble=False"):
        se.export_onnx(classifier, tmp_path / "model.onnx")
    with pytest.raises(se.InputError, match="got a OutlierDetector"):
        se.export_onnx(detector, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_names_in_any_case_and_form_are_found_as_python_finds_them(tmp_path):
    known = ["élan vital", "Straße", "aB3x", "Ab3X", "100", "登录"]
    model = se.NAS(8, epochs=1).fit([known])
    names = [*known, "Élan vital", "e\u0301lan VITAL", "STRASSE", "ab3x", "100.0", "new", ""]
    se.export_onnx(model, tmp_path / "model.onnx")
    inputs = {"items": names, "lengths": np.ones(len(names), np.int64)}
    [found] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)
    np.testing.assert_allclose(found, model.transform([[name] for name in names]), atol=1e-5)
