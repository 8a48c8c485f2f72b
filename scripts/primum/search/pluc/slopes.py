"""Candidate atoms of the form tanh(θ₀ + θᵀx), pointed along the effects."""

import numpy as np

from primum.data.arrays import Floats
from primum.policies.atoms import Slope

BENDS = ((0.3, 0.0), (0.8, -1.2), (0.8, 0.0), (0.8, 1.2))  # steepness and centre, in standard deviations
LEADING_FEATURES = 8
LEADING_PRODUCTS = 3
PLAIN_PRODUCT = 0.1  # of a target's standard deviation
SELDOM_CLIPPED = 0.05
STRETCHES = (1.3, 3.0)


class LeastSquares:
    """Least squares of each target (targets by patients) on the standardised features."""

    def __init__(self, x: Floats, targets: Floats, mass: Floats) -> None:
        self.centre, self.spread = mass @ x, np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
        self.z = (x - self.centre) / self.spread
        self.gram = (self.z.T * mass) @ self.z
        ascents = np.linalg.solve(self.gram + 1e-4 * np.eye(x.shape[1]), self.z.T @ (targets * mass).T).T
        self.ascents = ascents * (np.abs(ascents) >= 0.01 * np.abs(ascents).max(axis=1, keepdims=True, initial=0))

    def slope(self, intercept: float, direction: Floats) -> Slope:
        """tanh(intercept + direction·z), in the user's units."""
        features = np.flatnonzero(direction)
        coefficients = (direction / self.spread)[features]
        shift = coefficients @ self.centre[features]
        return Slope(float(intercept - shift), tuple(features.tolist()), tuple(coefficients.tolist()))


def candidate_slopes(x: Floats, targets: Floats, mass: Floats) -> tuple[Slope, ...]:
    """Bends along each target's direction of steepest ascent, its leading features and its products."""
    fit = LeastSquares(x, targets, mass)
    relevance = np.abs(fit.ascents).sum(axis=0) + np.abs((targets * mass) @ np.minimum(fit.z**2, 9)).sum(axis=0)
    leading = np.argsort(-relevance, kind="stable")[:LEADING_FEATURES]
    return tuple(
        fit.slope(-steepness * centre, steepness * direction / length)
        for direction in (*fit.ascents, *np.eye(x.shape[1])[leading], *diagonals(fit, targets, mass))
        if (length := np.sqrt(max(direction @ fit.gram @ direction, 0))) > 1e-6
        for steepness, centre in BENDS
    )


def diagonals(fit: LeastSquares, targets: Floats, mass: Floats) -> list[Floats]:
    """A product of two features is ((u + v)² − (u − v)²) / 4, so bends along those two diagonals can follow it."""
    residuals = (targets - fit.ascents @ fit.z.T) * mass
    products = np.triu(np.max([np.abs((fit.z.T * residual) @ fit.z) for residual in residuals], axis=0), 1)
    strongest = np.argsort(-products, axis=None, kind="stable")[:LEADING_PRODUCTS]
    axes = np.eye(len(products))
    pairs = [divmod(index, len(products)) for index in strongest if products.flat[index] > PLAIN_PRODUCT]
    return [axes[first] + sign * axes[second] for first, second in pairs for sign in (1, -1)]


def tie_breaker(x: Floats) -> Slope:
    """The same faint order in every fold, so that a limit can divide patients whom the models rank alike."""
    ranges = np.ptp(x, axis=0)
    features = np.flatnonzero(ranges > 0)[:LEADING_FEATURES]
    coefficients = 0.5 ** np.arange(1, len(features) + 1) / ranges[features]
    intercept = -coefficients @ x[:, features].mean(axis=0)
    return Slope(float(intercept), tuple(features.tolist()), tuple(coefficients.tolist()))


def saturating_slopes(x: Floats, targets: Floats, mass: Floats) -> tuple[Slope, ...]:
    """Atoms that resemble each target once it is clipped to [−1, 1], for those that are."""
    targets = targets[(np.abs(targets) > 1) @ mass > SELDOM_CLIPPED]
    fit = LeastSquares(x, targets, mass)
    return tuple(
        fit.slope(stretch * mean, stretch * direction)
        for mean, direction in zip(targets @ mass, fit.ascents, strict=True)
        if direction.any()
        for stretch in STRETCHES
    )
