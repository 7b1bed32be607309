"""Numbers as positions among knots, so that a network can learn any piecewise-linear function of them."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array

BINS = 32  # level 0 is a missing value, and levels 1 to 30 are knots
_FARTHEST = np.arcsinh(1e300)
_QUANTILES, _EVEN = 18, 10


@dataclass(frozen=True)
class Scale:
    """Knots on a signed logarithmic axis: some at quantiles, some evenly spaced, and one beyond each end."""

    unit: float
    knots: Array

    def __post_init__(self) -> None:
        if not (2 <= len(self.knots) <= BINS - 2 and np.isfinite(self.knots).all() and 0 < self.unit < np.inf):
            raise ValueError("a scale's knots are out of range")  # levels index the kernel's tables

    @classmethod
    def fit(cls, numbers: Array) -> "Scale":
        numbers = numbers[np.isfinite(numbers)]
        numbers = numbers[:: 1 + len(numbers) // 1_000_000] if len(numbers) else np.zeros(1)
        sizes = np.abs(numbers[numbers != 0])
        unit = float(np.quantile(sizes, 0.05)) if len(sizes) else 1.0
        points = _points(numbers, unit).clip(-_FARTHEST, _FARTHEST)
        knots = np.unique(points)
        if len(knots) > _QUANTILES + _EVEN:
            even = np.linspace(np.quantile(points, 0.0005), np.quantile(points, 0.9995), _EVEN)
            shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
            knots = np.unique(np.append(even, np.quantile(points, shares, method="nearest")))
        margin = (knots[-1] - knots[0]) / 2 or 1.0
        return cls(unit, np.concatenate([[knots[0] - margin], knots, [knots[-1] + margin]]))

    @classmethod
    def flat(cls) -> "Scale":
        """One that gives every number the same level."""
        return cls(1e300, np.array([-1.0, 0.0, 1.0]))

    def levels(self, numbers: Array) -> Array:
        levels = np.interp(_points(numbers, self.unit), self.knots, np.arange(1.0, len(self.knots) + 1))
        return np.fmin(np.fmax(levels, 0), len(self.knots)).astype(np.float32)  # NaN becomes 0

    def number(self, level: Array) -> Array:
        """The inverse of `levels`."""
        return np.asarray(np.sinh(np.interp(level, np.arange(1, len(self.knots) + 1), self.knots)) * self.unit)


def _points(numbers: Array, unit: float) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.arcsinh(numbers / unit))
