"""σ_β, which turns a score in [−1, 1] into a probability of treatment."""

import numpy as np

from primum.data.arrays import Floats

STRAIGHT = 1e-6  # below this β the formula loses more to rounding than its limit does


def link(score: Floats, beta: float) -> Floats:
    """σ_β(t) = log((1 + e^{βt}) / (1 + e^{−β})) / β, and σ_0(t) = (1 + t) / 2."""
    if beta < STRAIGHT:
        return (1 + score) / 2
    return np.asarray((_softplus(beta * score) - _softplus(np.array(-beta))) / beta)


def link_slope(score: Floats, beta: float) -> Floats:
    """σ_β′(t) = expit(βt)."""
    return (1 + np.tanh(beta / 2 * score)) / 2


def _softplus(t: Floats) -> Floats:
    return np.asarray(np.maximum(t, 0) + np.log1p(np.exp(-np.abs(t))))
