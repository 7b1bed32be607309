"""A few targets far beyond all the others, such as a 1,000,000 among elevens, would decide a least-squares fit."""

import numpy as np

from ...data.arrays import Array

_JUMP = 20  # times as far from the median as the next target
_MOST, _MOST_SHARE = 10, 0.05  # more than these are a pattern that can be learnt


def usual_range(targets: Array) -> tuple[float, float]:
    """From the lowest to the highest target that is not gross."""
    centre = np.median(targets)
    distances = np.sort(np.abs(targets - centre))[::-1]
    most = min(_MOST, max(1, int(_MOST_SHARE * len(targets)))) if len(targets) > _MOST else 0
    following = distances[1 : most + 1]
    following = np.where(following > 0, following, abs(centre) or np.inf)  # where all the others are alike
    jumps = np.flatnonzero(distances[:most] > _JUMP * following)
    usual = targets[np.abs(targets - centre) < distances[jumps[-1]]] if len(jumps) else targets
    return float(usual.min()), float(usual.max())
