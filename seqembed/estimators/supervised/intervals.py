"""95% intervals for held-out figures. Rows of one id or group count as one."""

import numpy as np

from ...data.arrays import Array

_Z = 1.96
_GRID = np.linspace(0, 1, 2001)
_RESAMPLES = 400


def auc_interval(auc: float, positives: float, negatives: float) -> tuple[float, float]:
    """Newcombe's score interval, which keeps its width where a few rows are ranked without a fault."""
    if np.isnan(auc):
        return 0.0, 1.0
    others = max(0, (positives + negatives) / 2 - 1)
    ties = 1 + others * ((1 - _GRID) / (2 - _GRID) + _GRID / (1 + _GRID))
    variance = _GRID * (1 - _GRID) * ties / (positives * negatives)
    plausible = np.append(_GRID[np.square(_GRID - auc) <= _Z**2 * variance], auc)
    return float(plausible.min()), float(plausible.max())


def r2_interval(targets: Array, outputs: Array, groups: Array) -> tuple[float, float]:
    """By the bootstrap over groups."""
    groups = np.unique(groups, return_inverse=True)[1]
    terms = np.ones(len(targets)), targets, np.square(targets), np.square(outputs - targets)
    sums = np.array([np.bincount(groups, term) for term in terms])
    rng, size = np.random.default_rng(0), sums.shape[1]
    rows, total, squares, errors = np.array(
        [sums[:, rng.integers(size, size=size)].sum(1) for _ in range(_RESAMPLES)]
    ).T
    spread = squares - total**2 / rows
    varied = spread > 1e-9 * squares
    if size < 2 or not varied.any():
        return np.nan, np.nan
    low, high = np.quantile(1 - errors[varied] / spread[varied], [0.025, 0.975])
    return float(low), float(high)
