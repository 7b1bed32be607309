"""Why a prediction came out so: how it moves when an event is left out, or an attribute is another."""

from collections.abc import Callable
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
_STEPS_AT_ONCE, _ROWS_AT_ONCE = 1 << 20, 1 << 14
COLUMNS = ["row", "kind", "position", "name", "value", "effect"]
Measure = Callable[[Encoded, Array], Array]  # a figure per variant, given the row that each varies


def effects(corpus: Corpus, features: Features, measure: Measure) -> pd.DataFrame:
    """A row of `COLUMNS` per event and attribute: the figure as it is, less the figure without that one."""
    data, everyone = features.encode(corpus.contents), np.arange(len(corpus))
    actual, table, parts = measure(data, everyone), corpus.attributes, []
    if names := features.attribute_names:
        usual = _with_usual_values(features, data, measure)
        values = table[[matching(name, table)[0] for name in names]].to_numpy(object)
        columns = {"row": np.tile(everyone, len(names)), "kind": "attribute", "name": np.repeat(names, len(corpus))}
        parts.append(pd.DataFrame(columns | {"value": values.T.ravel(), "effect": (actual - usual).ravel()}))
    contents, lengths = corpus.contents, corpus.lengths
    run = np.maximum(1, -(-lengths // _MOST_RUNS))
    rows = np.repeat(everyone, -(-lengths // run))
    firsts = ranges(np.zeros_like(run), -(-lengths // run)) * run[rows]
    counts = np.minimum(run[rows], lengths[rows] - firsts)
    for span in spans(offsets_of(lengths[rows]), _STEPS_AT_ONCE, _ROWS_AT_ONCE):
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


def _with_usual_values(features: Features, data: Encoded, measure: Measure) -> Array:
    """(attributes, rows): the mean figure over each attribute's usual values. Many variants go in one batch."""
    attributes, shares, categories, quantities = _alternatives(features)
    variants, rows = np.divmod(np.arange(len(attributes) * len(data)), len(data))
    result = np.zeros((len(features.attribute_names), len(data)))
    sizes = data.lengths[rows] + categories.shape[1] + quantities.shape[1]
    for span in spans(offsets_of(sizes), _STEPS_AT_ONCE, _ROWS_AT_ONCE):
        part, chosen = data.take(rows[span]), variants[span]
        changed = np.where(categories[chosen] > 0, categories[chosen], part.categories)
        levels = np.where(quantities[chosen] > 0, quantities[chosen], part.quantities)
        varied = replace(part, categories=changed, trust=features.trust[changed], quantities=levels)
        np.add.at(result, (attributes[chosen], rows[span]), shares[chosen] * measure(varied, rows[span]))
    return result


def _alternatives(features: Features) -> tuple[Array, Array, Array, Array]:
    """Each attribute's commonest categories, or spread knots, as variants.

    Per variant: its attribute, its share among that one's, and the categories and quantities that it sets, or 0.
    """
    count = len(features.attribute_names) * _ALTERNATIVES
    shares = np.full(count, 1 / _ALTERNATIVES)
    categories = np.zeros((count, len(features.categories)), np.int32)
    quantities = np.zeros((count, len(features.quantity_scales)), np.float32)
    blocks = {
        name: slice(at * _ALTERNATIVES, (at + 1) * _ALTERNATIVES) for at, name in enumerate(features.attribute_names)
    }
    for at, (name, known) in enumerate(features.categories.items()):
        commonest = np.argsort(-known.counts, kind="stable")[:_ALTERNATIVES]
        lacking = (0, _ALTERNATIVES - len(commonest))
        shares[blocks[name]] = np.pad(known.counts[commonest] / known.counts[commonest].sum(), lacking)
        categories[blocks[name], at] = np.pad(features.category_offsets[at] + commonest, lacking)
    spread = (np.arange(_ALTERNATIVES) + 0.5) / _ALTERNATIVES
    for at, (name, scale) in enumerate(features.quantity_scales):
        quantities[blocks[name], at] = np.floor(2 + spread * (len(scale.knots) - 2))
    used = np.flatnonzero(shares)
    return used // _ALTERNATIVES, shares[used], categories[used], quantities[used]
