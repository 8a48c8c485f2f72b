"""σ_β, which turns a score in [−1, 1] into a probability of treatment."""

import math

import numpy as np

from primum.data.arrays import Floats

STRAIGHT = 1e-6  # below this β the formula loses more to rounding than its limit does
STEEP = 100.0  # from this β, e^{βt} nears overflow


def link(score: Floats, beta: float) -> Floats:
    """σ_β(t) = log((1 + e^{βt}) / (1 + e^{−β})) / β, and σ_0(t) = (1 + t) / 2."""
    if beta < STRAIGHT:
        return (1 + score) / 2
    rising = np.log(1 + np.exp(beta * score)) if beta < STEEP else np.logaddexp(0, beta * score)
    return np.asarray((rising - math.log1p(math.exp(-beta))) / beta)


def link_slope(score: Floats, beta: float) -> Floats:
    """σ_β′(t) = expit(βt)."""
    return (1 + np.tanh(beta / 2 * score)) / 2
