"""Why a prediction came out so: how it moves when an event is left out, or an attribute is another."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.arrays import Array, offsets_of, ranges, spans
from ...data.corpus import Corpus
from ...data.encoded import Encoded
from ...data.features import Features
from ...data.names import matching

_MOST_RUNS = 64  # a longer sequence's events are left out in runs
_ALTERNATIVES = 5
COLUMNS = ["row", "kind", "position", "name", "value", "effect"]
Measure = Callable[[Encoded, Array], Array]  # a figure per variant, given the row that each varies


def effects(corpus: Corpus, features: Features, measure: Measure) -> pd.DataFrame:
    """A row of `COLUMNS` per event and attribute: the figure as it is, less the figure without that one."""
    data, everyone = features.encode(corpus.contents), np.arange(len(corpus))
    actual, table, parts = measure(data, everyone), corpus.attributes, []
    for name in features.attribute_names:
        usual = sum(share * measure(variant, everyone) for share, variant in _alternatives(features, data, name))
        values = table[matching(name, table)[0]].to_numpy(object)
        parts.append(
            pd.DataFrame(
                {"row": everyone, "kind": "attribute", "name": name, "value": values, "effect": actual - usual}
            )
        )
    contents, lengths = corpus.contents, corpus.lengths
    run = np.maximum(1, -(-lengths // _MOST_RUNS))
    rows = np.repeat(everyone, -(-lengths // run))
    firsts = ranges(np.zeros_like(run), -(-lengths // run)) * run[rows]
    counts = np.minimum(run[rows], lengths[rows] - firsts)
    for span in spans(offsets_of(lengths[rows]), 1 << 20, 1 << 14):
        row, first, count = rows[span], firsts[span], counts[span]
        starts = contents.offsets[row][:, None] + np.column_stack([0 * first, first + count])
        events = ranges(starts.ravel(), np.column_stack([first, lengths[row] - first - count]).ravel())
        without = measure(features.encode(contents.select(row, events, lengths[row] - count)), row)
        items = contents.items.take(contents.codes[contents.offsets[row] + first]).to_pylist()
        names = [
            item if n == 1 else f"{item} and the next {n - 1}" for item, n in zip(items, count.tolist(), strict=True)
        ]
        parts.append(
            pd.DataFrame(
                {"row": row, "kind": "event", "position": first, "name": names, "effect": actual[row] - without}
            )
        )
    result = pd.concat(parts).reindex(columns=COLUMNS) if parts else pd.DataFrame(columns=COLUMNS)
    return result.astype({"row": int, "position": "Int64", "effect": float})


def _alternatives(features: Features, data: Encoded, name: str) -> Iterator[tuple[float, Encoded]]:
    """The rows with usual values of one attribute, each with its share: the commonest categories, or spread knots."""
    if name in features.categories:
        at, counts = list(features.categories).index(name), features.categories[name].counts
        commonest = np.argsort(-counts, kind="stable")[:_ALTERNATIVES]
        for rank in commonest:
            categories = data.categories.copy()
            categories[:, at] = features.category_offsets[at] + rank
            yield (
                counts[rank] / counts[commonest].sum(),
                replace(data, categories=categories, trust=features.trust[categories]),
            )
        return
    for share in (np.arange(_ALTERNATIVES) + 0.5) / _ALTERNATIVES:
        quantities = data.quantities.copy()
        for at, (owner, scale) in enumerate(features.quantity_scales):
            if owner == name:
                quantities[:, at] = np.floor(2 + share * (len(scale.knots) - 2))
        yield 1 / _ALTERNATIVES, replace(data, quantities=quantities)
