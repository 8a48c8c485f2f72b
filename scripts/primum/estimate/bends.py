"""Curves and steps in a treatment's effect, taken on only where the marginal likelihood favours them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from primum.data.arrays import Floats
from primum.data.history import History
from primum.estimate.basis import ALIASED, Spline
from primum.estimate.gestimation import Equation
from primum.policies.terms import Terms

SIZES = np.array([0.1, 0.2, 0.4, 0.8])  # of a bend, in standard deviations of the residual
WIGGLES = np.array([0.7, 2.0, 4.0])  # how many of a curve's smoothest components are large
ODDS = 0.5  # that one of a stage's numbers bends, before the data are seen
STEPPED = 0.25  # the chance that a bend is a step


def fit_bends(equation: Equation, curves: Sequence[Spline], residual: Floats) -> dict[Spline, Floats]:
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


def posterior(equation: Equation, curve: Spline, residual: Floats) -> tuple[float, Floats]:
    """The log Bayes factor of a bend against a straight line, and the bend's posterior mean.

    Under a prior β = size · L u with u ~ N(0, I), the score s = Dᵀr/σ² and the information G = DᵀD/σ² give

        u | r ~ N(P⁻¹ size · Lᵀs, P⁻¹),   P = I + size² LᵀGL,   2 log factor = size² sᵀL P⁻¹ Lᵀs − log |P|

    Both results are averaged over the shapes L and the sizes.
    """
    surprise, weight = equation.surprise, equation.sampling.mass * equation.precision
    share = weight * np.sum(surprise**2, axis=0)
    if share @ residual**2 == 0:
        return -np.inf, np.zeros_like(surprise)
    share /= share.sum()
    values = beyond_line(curve, equation.stage.history, share)
    gram = np.block([[(values * (weight * one * other)) @ values.T for other in surprise] for one in surprise])
    moments = surprise * weight * residual
    # σ² comes from the sandwich, so that weights, clusters and uneven noise do not pass for evidence.
    squares = sum(np.sum(equation.sampling.totals((values * by_patient).T) ** 2) for by_patient in moments)
    if squares == 0:
        return -np.inf, np.zeros_like(surprise)
    noise, variances = squares / np.trace(gram), (share @ residual**2) * SIZES[:, None, None] ** 2
    between_arms = np.linalg.cholesky((1 + np.eye(len(surprise))) / 2)  # as if each arm had a bend of its own
    log_factors, means = [], []
    for shapes, chance in families(curve, (values * share) @ values.T):
        roots = np.kron(between_arms, shapes)
        information, rotation = np.linalg.eigh(roots.mT @ gram @ roots / noise)
        roots = roots @ rotation
        score, precision = (moments @ values.T).ravel() @ roots / noise, 1 + variances * np.maximum(information, 0)
        mean = variances * score / precision
        log_factor = np.sum(mean * score - np.log(precision), axis=-1).ravel() / 2
        log_factors.append(log_factor + np.log(chance / len(log_factor)))
        means.append((roots @ mean[..., None]).reshape(len(log_factor), -1))
    total = float(np.logaddexp.reduce(np.concatenate(log_factors)))
    coefficients = np.exp(np.concatenate(log_factors) - total) @ np.concatenate(means)
    return total, coefficients.reshape(len(surprise), -1) @ values


def beyond_line(curve: Spline, history: History, mass: Floats) -> Floats:
    """The curve's kinks and steps by patients, each less its best straight line."""
    values = Terms((curve.line, *curve.kinks, *curve.steps)).values(history)[1:]
    values -= (values @ mass)[:, None]
    values[: 1 + len(curve.kinks)] /= np.sqrt(mass @ values[0] ** 2) or 1.0
    line, bends = values[0], values[1:]
    bends -= np.outer(bends @ (mass * line), line)
    return bends


def families(curve: Spline, covariance: Floats) -> list[tuple[Floats, float]]:
    """The L of the smooth curves and of the single steps, each scaled to a variance of 1, and each family's chance."""
    kinks, unit = len(curve.kinks), np.eye(len(covariance))
    # The principal components of the kinks are ever wigglier curves (Demmler and Reinsch).
    variances, components = np.linalg.eigh(covariance[:kinks, :kinks])
    smooth = (unit[:, :kinks] @ components / np.sqrt(np.maximum(variances, ALIASED)))[:, ::-1]
    sizes = np.exp(-((np.arange(kinks) / WIGGLES[:, None, None]) ** 2) / 2)
    steps = unit[kinks:, :, None] / np.sqrt(np.maximum(covariance.diagonal()[kinks:], ALIASED))[:, None, None]
    return [(smooth * sizes / np.linalg.norm(sizes, axis=-1, keepdims=True), 1 - STEPPED), (steps, STEPPED)]
