"""Weigh the members' outputs, and calibrate them, on rows that they were not trained on."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from ...data.arrays import Array
from ...networks.finetuning import Examples

_PULL_TO_EVEN, _PULL_TO_UNSCALED = 100.0, 2.0  # in rows' worth of loss


@dataclass(frozen=True)
class Blend:
    weights: Array  # per member
    bias: Array  # per output

    @classmethod
    def fit(cls, members: Array, held_out: Examples, fixed: Array | None = None) -> "Blend":
        """``members`` is (members, rows, outputs). A few rows say little, so the fit starts from a plain mean.

        With ``fixed`` weights, only the bias is fitted.
        """
        count, rows, outputs = members.shape
        shares = held_out.weights[:, None] / held_out.weights.mean(dtype=np.float64)

        def objective(point: Array) -> tuple[float, Array]:
            weights, bias = point[:count], point[count:]
            blended = cls(weights, bias)(members)
            errors = shares * held_out.gradients(blended)
            uneven, scale = weights - weights.mean(), weights.sum() - 1
            penalty = _PULL_TO_EVEN * uneven @ uneven + _PULL_TO_UNSCALED * (scale**2 + bias @ bias)
            d_weights = np.einsum("mro,ro->m", members, errors) + 2 * (
                _PULL_TO_EVEN * uneven + _PULL_TO_UNSCALED * scale
            )
            d_bias = errors.sum(axis=0) + 2 * _PULL_TO_UNSCALED * bias
            return rows * held_out.loss(blended) + penalty, np.append(d_weights, d_bias)

        start = np.append(np.full(count, 1 / count), np.zeros(outputs))
        bounds = [(0.01, None)] * count if fixed is None else [(weight, weight) for weight in fixed]
        best = minimize(objective, start, jac=True, bounds=[*bounds, *[(None, None)] * outputs]).x
        return cls(best[:count], best[count:])

    def __call__(self, members: Array) -> Array:
        return np.asarray(np.einsum("m,mro->ro", self.weights, members) + self.bias)
