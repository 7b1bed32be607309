import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqembed as se
from seqembed.data import features
from seqembed.data.batches import PIECE, NextEventBatches, Noise
from seqembed.data.features import Features
from seqembed.data.scales import BINS, Scale
from seqembed.networks.pretraining import hold_out


def encoded(rows):
    contents = se.Corpus(rows).contents
    return Features.fit(contents).encode(contents)


@given(st.lists(st.floats()), st.lists(st.floats()))
def test_levels_keep_order_and_stay_inside_the_table(fitted, new):
    new = np.sort(np.array(new, float))
    levels = Scale.fit(np.array(fitted, float)).levels(new)
    known = levels[~np.isnan(new)]
    assert (levels[np.isnan(new)] == 0).all()
    assert ((known >= 1) & (known <= BINS - 2)).all()
    assert (np.diff(known) >= 0).all()


def test_encoding_by_hand():
    fitted = se.Corpus([["b", "a", "b"], []], {"os": ["mac", None]}, times=[[0, 1, 11], []])
    new = se.Corpus([["a", "new"], ["b"]], {"OS": ["mac", "bsd"]}, times=[[5, 15], [0]])
    data = Features.fit(fitted.contents).encode(new.contents)
    assert data.tokens.tolist() == [0, 3, 1, 0, 2, 0]
    assert data.levels[:, 0].tolist() == [0, 0, 3, 0, 0, 0]  # knots: beyond, 1 s, 10 s, beyond
    assert data.categories.tolist() == [[2], [0]]
    assert data.trust[0] > data.trust[1] == 0


def test_categories_past_the_limit_count_as_unknown(monkeypatch, caplog):
    monkeypatch.setattr(features, "MAX_CATEGORIES", 2)
    contents = se.Corpus([["x"]] * 5, {"user": list("abbcc")}).contents
    assert Features.fit(contents).encode(contents).categories[:, 0].tolist() == [0, 1, 1, 2, 2]
    assert "1 rarest values" in caplog.text


@given(st.lists(st.lists(st.sampled_from("ab"), max_size=3), min_size=1).filter(any))
def test_fingerprints_are_equal_exactly_for_equal_rows(rows):
    prints = encoded(rows).fingerprints()
    assert (prints[:, None] == prints).tolist() == [[a == b for b in rows] for a in rows]


@pytest.mark.parametrize("rivals", [4, 100])
def test_an_epoch_holds_every_transition_once(rivals):
    rng = np.random.default_rng(0)
    data = encoded([rng.integers(20, size=n) for n in (0, 5, PIECE - 1, PIECE, 3 * PIECE + 7)])
    batches = NextEventBatches(data, np.arange(5), 8, rivals, np.bincount(data.tokens), Noise())
    pairs = [
        pair
        for batch in batches.epoch(3, rng)
        for pair in zip(batch["vocabulary"][batch["tokens"]], batch["vocabulary"][batch["targets"]], strict=True)
    ]
    assert sorted(pairs) == sorted(zip(data.tokens[:-1], data.tokens[1:], strict=True))


def test_holding_out_leaves_every_item_in_training():
    rng = np.random.default_rng(0)
    data = encoded(rng.zipf(1.5, (200, 4)))
    train, held_out = hold_out(data, np.arange(200), rng)
    assert (len(train), len(held_out), len(np.union1d(train, held_out))) == (180, 20, 200)
    assert set(data.take(train).tokens) == set(data.tokens)


def test_a_known_name_in_another_case_is_that_name_unless_that_is_ambiguous(caplog):
    fitted, new = se.Corpus([["payé", "na", "NA"]]).contents, se.Corpus([["PAYE\u0301", "NA", "Na"]]).contents
    known = Features.fit(fitted)
    assert known.encode(new).tokens.tolist() == [0, 4, 2, 1, 0]
    known.report_unknown(new)
    assert "1 of 3 item values, such as 'Na'" in caplog.text


@pytest.mark.parametrize(("fitted", "new"), [("2021-03-04", 44259), (3, "2021-03-04"), (3, "three")])
def test_an_attribute_of_another_kind_is_refused(fitted, new):
    known = Features.fit(se.Corpus([["a"]], {"x": [fitted]}).contents)
    assert known.encode(se.Corpus([["a"]], {"x": [None]}).contents).quantities.max() == 0
    with pytest.raises(se.InputError, match=str(new)):
        known.encode(se.Corpus([["a"]], {"x": [new]}).contents)


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (pa.array(["a", " a", "", None, "TRUE"]), ["", "a", "true"]),
        (pa.array([1.0, np.nan, None, 1.0, 2.5]), ["", "1", "2.5"]),
        (pa.array([b"0123456789abcdef"] * 3 + [None] * 2, pa.uuid()), ["0123456789abcdef", ""]),
        (pa.nulls(5), [""]),
    ],
)
def test_categories_of_any_type_are_named_by_their_text(cells, names):
    corpus = se.Corpus([["x"]] * 5, pa.table({"kind": cells}), categorical=["kind"])
    assert Features.fit(corpus.contents).categories["kind"].names == names
