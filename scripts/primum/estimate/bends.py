"""Curves and steps in a treatment's effect, taken on only where the marginal likelihood favours them."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit, logsumexp

from primum.data.arrays import Floats
from primum.estimate.basis import ALIASED, Curve
from primum.estimate.gestimation import Equation, by_arm
from primum.policies.terms import Terms

SIZES = np.array([0.1, 0.2, 0.4, 0.8])  # of a bend, in standard deviations of the residual
WIGGLES = (0.7, 2.0, 4.0)  # how many of a curve's smoothest components are large
ODDS = 0.5  # that one of a stage's numbers bends, before the data are seen


def fit_bends(equation: Equation, curves: Sequence[Curve], residual: Floats) -> dict[Curve, Floats]:
    """What each curve that the data support adds to the effects: the arms but the control, by patients."""
    odds = np.log(ODDS / max(len(curves), 1))
    evidence = {curve: posterior(equation, curve, residual)[0] for curve in curves}
    found = {}
    # The clearest comes first, lest a number that only goes with it take its bend.
    for curve in sorted((curve for curve in curves if evidence[curve] + odds > 0), key=lambda c: -evidence[c]):
        log_factor, bend = posterior(equation, curve, residual)
        if log_factor + odds > 0:
            found[curve] = expit(log_factor + odds) * bend
            residual = residual - np.sum(equation.surprise * found[curve], axis=0)
    return found


def posterior(equation: Equation, curve: Curve, residual: Floats) -> tuple[float, Floats]:
    """The log Bayes factor of a bend against a straight line, and the bend's posterior mean.

    Under a prior β = size · L u with u ~ N(0, I), the score s = Dᵀr/σ² and the information G = DᵀD/σ² give

        u | r ~ N(P⁻¹ size · Lᵀs, P⁻¹),   P = I + size² LᵀGL,   2 log factor = size² sᵀL P⁻¹ Lᵀs − log |P|

    Both results are averaged over the shapes L and the sizes.
    """
    sampling, others = equation.sampling, len(equation.surprise)
    weight = sampling.mass * equation.precision
    share = weight * np.sum(equation.surprise**2, axis=0)
    spread = np.sqrt(share @ residual**2 / (share.sum() or 1.0))
    if spread == 0:
        return -np.inf, np.zeros_like(equation.surprise)
    values, covariance = beyond_line(curve, equation, share / share.sum())
    design = by_arm(equation.surprise, values)
    gram, moments = (design.T * weight) @ design, design * (weight * residual)[:, None]
    # σ² comes from the sandwich, so that weights, clusters and uneven noise do not pass for evidence.
    noise = np.sum(sampling.totals(moments) ** 2) / max(np.trace(gram), 1e-300)
    if noise == 0:
        return -np.inf, np.zeros_like(equation.surprise)
    between_arms = np.linalg.cholesky((1 + np.eye(others)) / 2)  # as if each arm had a bend of its own
    variances, log_factors, means = (spread * SIZES[:, None]) ** 2, [], []
    for shape, chance in shapes(curve, covariance):
        root = np.kron(between_arms, shape)
        information, rotation = np.linalg.eigh(root.T @ gram @ root / noise)
        score, precision = moments.sum(axis=0) @ root @ rotation / noise, 1 + variances * np.maximum(information, 0)
        mean = variances * score / precision
        log_factors.append(np.sum(mean * score - np.log(precision), axis=1) / 2 + np.log(chance / len(SIZES)))
        means.append(mean @ (root @ rotation).T)
    log_factor = float(logsumexp(log_factors))
    coefficients = np.exp(np.concatenate(log_factors) - log_factor) @ np.concatenate(means)
    return log_factor, coefficients.reshape(others, -1) @ values.T


def beyond_line(curve: Curve, equation: Equation, mass: Floats) -> tuple[Floats, Floats]:
    """Patients by the curve's kinks and steps, each less its best straight line; and their covariance."""
    values = Terms((curve.line, *curve.kinks, *curve.steps)).values(equation.stage.history)[1:]
    values -= (values @ mass)[:, None]
    line, bends = values[0], values[1:]
    bends -= np.outer(bends @ (mass * line), line) / (mass @ line**2 or 1.0)
    bends[: len(curve.kinks)] /= np.sqrt(mass @ line**2) or 1.0
    return bends.T, (bends * mass) @ bends.T


def shapes(curve: Curve, covariance: Floats) -> Iterator[tuple[Floats, float]]:
    """Each prior's L, scaled to a bend of variance 1, and its chance: smooth curves, then single steps."""
    kinks, unit = len(curve.kinks), np.eye(len(covariance))
    # The principal components of the kinks are ever wigglier curves (Demmler and Reinsch).
    variances, components = np.linalg.eigh(covariance[:kinks, :kinks])
    smooth = (unit[:, :kinks] @ components / np.sqrt(np.maximum(variances, ALIASED)))[:, ::-1]
    for wiggles in WIGGLES:
        sizes = np.exp(-((np.arange(kinks) / wiggles) ** 2) / 2)
        yield smooth * sizes / np.linalg.norm(sizes), 0.75 / len(WIGGLES)
    for step in range(kinks, len(covariance)):
        yield unit[:, [step]] / np.sqrt(max(covariance[step, step], ALIASED)), 0.25 / len(curve.steps)
