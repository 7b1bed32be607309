"""What tells a segment from the rest: items, transitions and attribute values, by the share of sequences with each."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from ...data.arrays import Array
from ...data.corpus import Corpus
from ...data.graphs import Walks

_SHOWN, _LEAST_GAP, _MOST_EVENTS = 5, 0.05, 3_000_000
Trait = tuple[str, float, float]
COLUMNS = ["sequences", "share", "median_events", "items", "transitions", "attributes", "typical_id", "typical_events"]


def portraits(corpus: Corpus, labels: Array, vectors: Array) -> pd.DataFrame:
    """A row of `COLUMNS` per segment. In a very large corpus, traits are counted in a sample."""
    segments = np.unique(labels)
    rows = np.arange(len(corpus))
    rows = rows[np.random.default_rng(0).random(len(rows)) * corpus.lengths.sum() <= _MOST_EVENTS]
    sample = corpus[rows]
    names, members = sample.contents.items, (labels[rows] == segments[:, None])
    walks = Walks.by_view(sample.contents, sample.contents.codes, len(names))
    edges, places = np.unique(walks.frequencies.indices, return_inverse=True)
    pairs = sparse.csr_array((walks.frequencies.data, places, walks.frequencies.indptr), (len(rows), len(edges)))
    values, value_names = _attribute_values(sample)
    traits = {
        "items": _telling(walks.visits, members, lambda at: names[at].as_py()),
        "transitions": _telling(
            pairs, members, lambda at: "{} → {}".format(*names.take(divmod(edges[at], len(names))))
        ),
        "attributes": _telling(values, members, value_names.__getitem__),
    }
    table, ids, lengths = [], corpus.contents.ids, corpus.lengths
    for at, segment in enumerate(segments):
        inside = np.flatnonzero(labels == segment)
        central = inside[np.linalg.norm(vectors[inside] - vectors[inside].mean(axis=0), axis=1).argsort()]
        telling = {name for name, here, elsewhere in traits["items"][at] if here > elsewhere}
        typical = max(central[: 1 + min(50, len(inside) // 20)], key=lambda row: len(telling & set(corpus[row])))
        sizes = len(inside), len(inside) / len(labels), float(np.median(lengths[inside]))
        table.append([*sizes, *(found[at] for found in traits.values()), ids[typical].as_py(), corpus[typical]])
    return pd.DataFrame(table, pd.Index(segments, name="segment"), COLUMNS)


def _telling(counts: sparse.csr_array, members: Array, name: Callable[[int], str]) -> list[list[Trait]]:
    """Per segment, the columns that are far commoner in it than elsewhere; then, if there is room, far rarer."""
    present = (counts > 0).astype(np.float32)
    totals, result = present.sum(axis=0), []
    for mask in members:
        own = mask.astype(np.float32) @ present
        inside, outside = own / max(1, mask.sum()), (totals - own) / max(1, (~mask).sum())
        gaps = (inside - outside) * (not mask.all())
        order = np.argsort(-gaps, kind="stable")
        best = np.append(order[gaps[order] >= _LEAST_GAP], order[gaps[order] <= -3 * _LEAST_GAP][::-1])[:_SHOWN]
        result.append([(name(at), float(inside[at]), float(outside[at])) for at in best.tolist()])
    return result


def _attribute_values(corpus: Corpus) -> tuple[sparse.csr_array, list[str]]:
    """A column per category, and per lowest and highest third of a number or date."""
    blocks, names = [sparse.csr_array((len(corpus), 0))], []
    for name, column in corpus.contents.attributes.items() if len(corpus) else ():
        cells = column.to_series()
        if column.numbers is None:
            codes, distinct = pd.factorize(cells.fillna("(missing)"))
            blocks.append(sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes))))
            names += [f"{name} = {value}" for value in distinct]
        elif cells.notna().any():
            low, high = cells.quantile([1 / 3, 2 / 3], interpolation="nearest")
            high = high if high > cells.min() else cells[cells > high].min()
            low = low if low < cells.max() or cells.nunique() == 1 else cells[cells < low].max()
            blocks.append(sparse.csr_array(np.column_stack([cells <= low, cells >= high]).astype(np.float32)))
            names += [f"{name} {sign} {edge:.6g}" if column.kind == "number" else f"{name} {sign} {edge}"
                      for sign, edge in (("≤", low), ("≥", high))]  # fmt: skip
    return sparse.hstack(blocks, "csr"), names
