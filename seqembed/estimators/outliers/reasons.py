"""From a sequence's strongest sign to the event or attribute behind it, in a table row and in words."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...data.arrays import Array
from ...data.contents import Contents
from ...data.corpus import Corpus
from ...data.encoded import BOUNDARY, FIRST_ITEM, Encoded
from ...data.features import Features
from ...data.names import matching
from .evidence import END, SIGNS, Evidence

COLUMNS = ["kind", "position", "item", "attribute", "observed", "expected", "surprise", "reason"]
_MOST_TRIALS = 32
_LEAST_MISMATCH, _LEAST_EFFECT = 0.5, 0.05  # nats, of all the attributes and of the one that is named
_NEARLY = 2.0  # nats. One wrong event also unsettles those after it, so the first that is nearly the worst is named.


def reasons(evidence: Evidence, corpus: Corpus, strengths: Array) -> pd.DataFrame:
    """A row of `COLUMNS` per sequence, from the strongest of its `SIGNS` that has a cause to name."""
    data, mismatch = evidence.data, evidence.per_row(evidence.mismatch)
    strongest = np.array(SIGNS)[strengths.argmax(axis=1)]
    culprits = _culprits(evidence, np.flatnonzero((strongest == "mismatch") & (mismatch >= _LEAST_MISMATCH)))
    lacks_cause = {"mismatch": ~np.isin(np.arange(len(data)), list(culprits)), "novelty": ~evidence.novelty.any(axis=1)}
    strengths = strengths.copy()
    for sign, rows_without in lacks_cause.items():
        strengths[rows_without, SIGNS.index(sign)] = -np.inf
    signs = np.array(SIGNS)[strengths.argmax(axis=1)]
    extreme = np.nan_to_num(evidence.extremeness, nan=-1)
    steps = np.select(
        [signs == "start", signs == "number", signs == "mismatch"],
        [data.offsets[:-1], _worst(extreme.max(axis=1, initial=-1), data, 0), _worst(evidence.mismatch, data, 0)],
        _worst(evidence.oddness, data, _NEARLY),
    )
    names = [END] * FIRST_ITEM + evidence.features.items.names
    tokens, chances = evidence.expected_tokens(steps)
    levels, surprise = evidence.expected_levels(steps), evidence.surprise
    contents, attributes, rows = corpus.contents, corpus.attributes, []
    positions = steps - data.offsets[:-1]
    events = np.where(positions < contents.lengths, contents.offsets[:-1] + positions, -1)
    codes = pa.array(np.append(contents.codes, 0)[events], mask=events < 0)
    numbers = _numbers(evidence, contents, np.flatnonzero(signs == "number"), steps, events, levels)
    is_expected, surprise = (tokens == data.tokens[steps + 1]).tolist(), surprise[steps].tolist()
    facts = zip(signs.tolist(), positions.tolist(), contents.items.take(codes).to_pylist(), strict=True)
    for at, (sign, position, found) in enumerate(facts):
        item, expected = END if found is None else found, names[tokens[at]]
        place = f"event {position + 1} is {item!r}" if found is not None else f"it ends after {position} event(s)"
        usual = f"{'the end' if tokens[at] == BOUNDARY else repr(expected)} was expected ({chances[at]:.0%})"
        row: dict[str, Any] = {"position": position, "item": item, "observed": item, "expected": expected}
        if at in numbers:
            name, *pair, extremeness = numbers[at]
            seen, normal = (f"{x:.4g}" if name else _duration(x) for x in pair)
            fact = f"has {name} {seen}" if name else f"came after {seen}"
            row |= {"kind": "value" if name else "timing", "observed": seen, "expected": normal}
            row |= {"surprise": extremeness, "reason": f"{place} and {fact}, where about {normal} is usual"}
        elif sign == "novelty":
            name, normal = _usual(evidence, int(evidence.novelty[at].argmax()))
            value = _cell(attributes, name, at)
            row = {"kind": "attribute", "attribute": name, "observed": value, "expected": normal}
            row |= {"surprise": evidence.novelty[at].max()}
            row |= {"reason": f"{name} {value!r} is rare or new; {normal!r} is usual"}
        elif at in culprits:
            name, value = culprits[at], _cell(attributes, culprits[at], at)
            row |= {"kind": "mismatch", "attribute": name, "observed": value, "surprise": mismatch[at]}
            detail = f", least of all where {place}" if is_expected[at] else f": {place}, where {usual}"
            row["reason"] = f"{name} {value!r} does not fit these events{detail}"
        else:
            row |= {"kind": "end" if found is None else "item", "surprise": surprise[at]}
            row["reason"] = "nothing stands out" if is_expected[at] else f"{place}, where {usual}"
        rows.append(row)
    return _table(rows)


def _numbers(
    evidence: Evidence, contents: Contents, rows: Array, steps: Array, events: Array, levels: Array
) -> dict[int, tuple[str, float, float, float]]:
    """For these rows, the most extreme number at their step: its column, itself, the usual one, and how extreme."""
    extreme = np.nan_to_num(evidence.extremeness[steps[rows]], nan=-1)
    found: dict[int, Any] = {}
    for column, (name, scale) in enumerate(evidence.features.numbers.items()):
        own = (extreme.argmax(axis=1) == column) & (extreme[:, column] >= 0)
        numbers = contents.values[matching(name, contents.values)[0]] if name else contents.gaps()
        figures = np.column_stack(
            [numbers[events[rows[own]]], scale.number(levels[rows[own], column]), extreme[own, column]]
        )
        found |= {row: (name, *three) for row, three in zip(rows[own].tolist(), figures.tolist(), strict=True)}
    return found


def distance_reasons(features: Features, corpus: Corpus) -> pd.DataFrame:
    """Rows of `COLUMNS` where no network predicts events: each sequence's rarest item is all that can be named."""
    data = features.encode(corpus.contents)
    counts = np.append([features.items.counts.sum(), 0], features.items.counts)
    surprise = np.log((counts[BOUNDARY] + 1) / (counts + 1))[data.tokens[:-1]]
    steps, rows = _worst(surprise, data, 0) if len(data) else data.offsets[:0], []
    for step, position, items in zip(steps, steps - data.offsets[:-1] - 1, corpus, strict=True):
        row: dict[str, Any] = {"kind": "distance", "reason": "scored by the distance of its graph from the nearest"}
        if position >= 0:
            row |= {"position": position, "item": items[position], "surprise": surprise[step]}
            row["reason"] += f"; its rarest item is {items[position]!r}, seen {counts[data.tokens[step]]:,} time(s)"
        rows.append(row)
    return _table(rows)


def empty_reasons(rows: Array) -> pd.DataFrame:
    return _table([{"kind": "empty", "reason": "it has no events"}] * len(rows)).set_axis(rows)


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=COLUMNS).astype({"position": "Int64", "surprise": float})


def _worst(steps: Array, data: Encoded, margin: float) -> Array:
    """Each sequence's first step within ``margin`` of its largest, or within half of a small largest."""
    peaks = np.maximum.reduceat(steps, data.offsets[:-1])
    near = np.flatnonzero(steps >= np.repeat(peaks - np.clip(peaks / 2, 0, margin), data.lengths))
    return np.asarray(near[np.searchsorted(near, data.offsets[:-1])])


def _culprits(evidence: Evidence, rows: Array) -> dict[int, str]:
    """For these rows, the attribute whose neutral value would lower the surprise most, if any would.

    Among many, each row's candidates are tried in groups, and then those of the best group.
    """
    features, data, names = evidence.features, evidence.data.take(rows), evidence.features.attribute_names
    if not (len(rows) and names):
        return {}
    owners = np.array([names.index(name) for name, _ in features.quantity_scales], int)
    middles = np.array([(len(scale.knots) + 1) / 2 for _, scale in features.quantity_scales], np.float32)
    varies = np.array([len(known) > 1 for known in features.categories.values()], bool)

    def surprise(firsts: Array, size: int) -> Array:
        """With so many attributes neutral, from each row's first."""
        places = np.arange(len(names)) - firsts[:, None]
        neutral = (places >= 0) & (places < size)
        trust = data.trust * ~(neutral[:, : len(varies)] & varies)
        inputs = replace(data, trust=trust, quantities=np.where(neutral[:, owners], middles, data.quantities))
        trial = replace(evidence, data=inputs)
        return np.where(firsts < len(names), trial.per_row(trial.total), np.inf)

    firsts, left = np.zeros(len(rows), int), len(names)
    while left > 1:
        size = 1 if left <= _MOST_TRIALS else math.isqrt(left)
        firsts += size * np.argmin([surprise(firsts + start, size) for start in range(0, left, size)], axis=0)
        left = size
    helps = evidence.per_row(evidence.total)[rows] - surprise(firsts, 1) >= _LEAST_EFFECT
    return {row: names[at] for row, at in zip(rows[helps].tolist(), firsts[helps].tolist(), strict=True)}


def _usual(evidence: Evidence, column: int) -> tuple[str, str]:
    """The attribute behind a column of `Evidence.novelty`, and what it usually holds."""
    categories = list(evidence.features.categories.items())
    if column < len(categories):
        name, known = categories[column]
        return name, known.names[int(known.counts.argmax())]
    name, scale = evidence.features.quantity_scales[column - len(categories)]
    return name, "{:.4g} to {:.4g}".format(*scale.number(np.array([2, len(scale.knots) - 1])))


def _cell(attributes: pd.DataFrame, name: str, row: int) -> str:
    value = attributes[matching(name, attributes)[0]].iloc[row]
    return "" if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else str(value)


def _duration(seconds: float) -> str:
    for size, unit in ((86_400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{max(seconds, 0):.3g} s"
