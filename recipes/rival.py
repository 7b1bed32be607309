"""The usual alternative to seqembed: LightGBM on hand-made n-gram counts, timing statistics and attributes."""

from itertools import pairwise

import numpy as np
import pandas as pd
from lightgbm import Dataset, early_stopping, train
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import StratifiedKFold

import seqembed as se
from seqembed.baselines import encoded_attributes


def hand_made_features(corpus: se.Corpus) -> np.ndarray:
    contents = corpus.contents
    grams = CountVectorizer(
        analyzer=lambda row: [*row, *map(str, pairwise(["", *row, ""]))], min_df=min(20, len(corpus) // 10 + 1)
    )
    events = pd.DataFrame(
        {"gap": contents.gaps(), **contents.values}, index=np.repeat(np.arange(len(corpus)), corpus.lengths)
    )
    table = events.groupby(level=0).agg(["count", "sum", "mean", "median", "std", "min", "max"])
    columns = [table, pd.Series(contents.times, events.index).groupby(level=0).nunique()]
    columns += [events[["gap"]].assign(item=contents.codes).groupby(level=0).nth(-back) for back in (1, 2, 3)]
    blocks = [column.reindex(range(len(corpus))) for column in columns]
    blocks += [grams.fit_transform(corpus).astype(np.float32).toarray(), encoded_attributes(corpus).toarray()]
    return np.column_stack([np.asarray(block, np.float32) for block in blocks])


def boosted_trees(features: np.ndarray, y: np.ndarray, new: np.ndarray, seed: int = 0) -> np.ndarray:
    """The mean probability of five models, each stopped early on its own fold."""
    options = {"objective": "binary", "learning_rate": 0.03, "feature_fraction": 0.5, "seed": seed, "verbose": -1}
    chances = []
    for rows in StratifiedKFold(5, shuffle=True, random_state=seed).split(features, y):
        fit, stop = (Dataset(features[part], np.asarray(y[part], float)) for part in rows)
        chances.append(train(options, fit, 2000, [stop], callbacks=[early_stopping(50, verbose=False)]).predict(new))
    return np.mean(chances, axis=0)
