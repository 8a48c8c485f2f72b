"""The training rows as the criterion sees them: one benefit and one cost for each arm and patient."""

from dataclasses import dataclass, replace

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.estimate.quantities import GAIN
from primum.search.prices import plan_for, priced_effects
from primum.search.training import Training


@dataclass(frozen=True, kw_only=True)
class ConstrainedProblem:
    """Arrays with arms are arms by patients. The control's benefit and cost are zero."""

    training: Training
    benefit: Floats  # Δμ, with the outcome scaled into [0, 1]
    cost: Floats  # Σ share · Δν over the limits, so that each limit's multiplier is λ times its share
    shares: Floats
    allowance: float  # α
    open: Bools

    def take(self, rows: Ints) -> "ConstrainedProblem":
        benefit, cost, open_arms = self.benefit[:, rows], self.cost[:, rows], self.open[:, rows]
        return replace(self, training=self.training.take(rows), benefit=benefit, cost=cost, open=open_arms)

    def mass(self, arm: int) -> Floats:
        """An arm's criterion counts the patients for whom it is open."""
        return np.asarray(self.training.mass * (self.open[arm] + 1e-9))


def problem_of(training: Training) -> ConstrainedProblem:
    (stage,), (effects,) = training.stages, training.effects
    shares, allowance = np.zeros(0), 0.0
    if len(training.limits):
        plan = plan_for(training)
        (effects,) = priced_effects(training, plan.se)
        shares = plan.prices if plan.prices.any() else 1 / training.unit
        shares = shares / shares.sum()
        allowance = float(shares @ np.maximum(training.room - training.z * plan.se / 2, training.room / 4))
    # What a closed arm would do is a guess, which the atoms should not follow.
    usual = (effects * stage.open) @ training.mass / (stage.open @ training.mass + 1e-300)
    effects = np.where(stage.open, effects, usual[..., None])
    return ConstrainedProblem(
        training=training,
        benefit=effects[0] / range_of(training, GAIN)[1],
        cost=np.tensordot(shares, effects[1:], 1),
        shares=shares,
        allowance=allowance,
        open=stage.open,
    )


def range_of(training: Training, quantity: int) -> tuple[float, float]:
    """The lowest value of an endpoint, and its range."""
    of = training.scorer.quantities[quantity]
    low, high = of.span or (float(of.endpoint.values.min()), float(of.endpoint.values.max()))
    return low, (high - low) or 1.0
