"""Put unlike signs on one scale without labels: minus the log of how often normal rows go as high."""

from dataclasses import dataclass

import numpy as np

from ...data.arrays import Array

_SHARES = np.linspace(0, 0.9, 91)
_MEDIAN, _TAIL_FROM = 50, 70  # positions in _SHARES
_STEEPEST = 2.0  # strength per nat of a sign
_HEAVY, _PRIOR_SHARE, _MOST_DISCOUNT = 4.0, 0.001, 4.0


@dataclass(frozen=True)
class Calibration:
    """Ranks up to the 90th percentile, and an exponential tail beyond; less a discount for signs that find nothing.

    Ranks alone would stop where the outliers' own share begins, and a gross outlier in one sign would tie with mild
    luck in another. The tail is fitted below the outliers, so that they cannot flatten it.
    """

    quantiles: Array  # (shares, signs)
    discounts: Array  # (signs,)

    @classmethod
    def fit(cls, signs: Array) -> "Calibration":
        quantiles = np.quantile(signs, _SHARES, axis=0)
        return cls(quantiles, _discounts(cls(quantiles, np.zeros(signs.shape[1])).strengths(signs)))

    def strengths(self, signs: Array) -> Array:
        columns = [_strength(*pair) for pair in zip(signs.T, self.quantiles.T, strict=True)]
        return np.asarray(np.column_stack(columns) - self.discounts)


def _strength(sign: Array, quantiles: Array) -> Array:
    ranks = -np.log1p(-_SHARES)
    slope = (ranks[-1] - ranks[_TAIL_FROM]) / max(quantiles[-1] - quantiles[_TAIL_FROM], 1e-9)
    rarity = np.interp(sign, quantiles, ranks) + slope * np.maximum(sign - quantiles[-1], 0)
    # Where normal rows hardly differ in a sign, their ranks would only magnify noise.
    return np.asarray(np.minimum(rarity, ranks[_MEDIAN] + _STEEPEST * np.maximum(sign - quantiles[_MEDIAN], 0)))


def _discounts(strengths: Array) -> Array:
    """Every sign brings false alarms, so one that shows no more extreme rows than chance should count for less.

    Normal strengths are exponential with mean 1. Expectation-maximisation estimates, per sign, the share of rows
    that come from a heavier exponential instead.
    """
    ratios = np.exp(np.minimum(strengths, 30) * (1 - 1 / _HEAVY)) / _HEAVY
    shares = np.full(strengths.shape[1], 0.01)
    for _ in range(20):
        claims = ratios * shares
        claims /= claims.sum(axis=1, keepdims=True) + 1 - shares.sum()
        shares = (claims.mean(axis=0) + _PRIOR_SHARE) / (1 + _PRIOR_SHARE * len(shares))
    return np.asarray(np.minimum(2 * np.log(shares.max() / shares), _MOST_DISCOUNT))
