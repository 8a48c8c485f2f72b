"""What a search for linear rules is given, and the objective that it maximises."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.arrays import Bools, Floats
from primum.folds import subsample
from primum.smart.continuation import Continuation, continuation_of
from primum.smart.model import Model
from primum.smart.trial import RuleInputs, Trial
from primum.smart.values import Regime

# The effects come from every patient. Placing a line through them gains next to nothing from more than this.
MOST_ROWS = 5000
# The weighted residual in equation (3) mends a wrong m and adds noise. It counts half at this many patients.
NOISY_ROWS = 2000


@dataclass(frozen=True)
class Rules:
    """Treat where (1, standardised inputs) · coefficients > 0."""

    first: Floats
    second: Floats  # after the first treatment that `first` recommends
    otherwise: Floats  # after the other

    @property
    def treats_anyone(self) -> bool:
        return any(rule[0] > 0 or rule[1:].any() for rule in (self.first, self.second))

    def regime(self, inputs: Sequence[RuleInputs]) -> Regime:
        first, second = inputs
        return Regime(
            first.eligible & (first.basis.z @ self.first > 0), second.eligible & (second.basis.z @ self.second > 0)
        )


def constant_rule(size: int, treat: bool) -> Floats:
    return np.append(1.0 if treat else -1.0, np.zeros(size - 1))


@dataclass(frozen=True, kw_only=True)
class Problem:
    z1: Floats
    z2: Floats  # all zero for those not randomised again
    treated1: Bools
    treated2: Bools
    weight: Floats  # sums to 1
    inverse1: Floats
    inverse2: Floats
    y: Floats  # this and the next three are patients by endpoints
    effect1: Floats
    effect2: Floats
    residual: Floats
    continuation: Continuation

    def first_stage(self, prices: Floats, treat2: Bools) -> tuple[Floats, Floats]:
        """Equation (3) is Σ (rest + W1·π1). Gives both, as patients by the columns of `treat2`.

        `prices` weighs the endpoints: (1, −λ) makes the objective gain − λ·harm.
        """
        later = treat2 * (self.effect2 @ prices)[:, None]
        control, treatment = self.continuation.by_arm(later, len(later) / (len(later) + NOISY_ROWS))
        weight = self.weight[:, None]
        return weight * control, weight * ((self.effect1 @ prices)[:, None] + treatment - control)

    def first_weights(self, prices: Floats, second: Floats) -> Floats:
        """W1, given the second rule."""
        return self.first_stage(prices, self.z2 @ second[:, None] > 0)[1][:, 0]

    def second_stage(self, prices: Floats, treat1: Bools | None) -> Floats:
        """W2 = 1{A1 = π1}/f1 · g2; with no first rule, everyone who was randomised again counts."""
        follows = 1.0 if treat1 is None else (self.treated1 == treat1) * self.inverse1
        return np.asarray(self.weight * follows * (self.effect2 @ prices))

    def objective(self, prices: Floats, first: Floats, second: Floats) -> Floats:
        """Equation (3) for each pair of columns of `first` and `second`."""
        rest, advantage = self.first_stage(prices, self.z2 @ second > 0)
        return np.asarray((rest + advantage * (self.z1 @ first > 0)).sum(axis=0))

    def predicted(self, rules: Rules) -> Floats:
        """Equation (3) for each endpoint."""
        pair = rules.first[:, None], rules.second[:, None]
        return np.concatenate([self.objective(prices, *pair) for prices in np.eye(self.y.shape[1])])


def problem_of(trial: Trial, inputs: Sequence[RuleInputs], model: Model, train: Bools, seed: int) -> Problem:
    rows = subsample(np.flatnonzero(train), MOST_ROWS, seed)
    z1, z2 = (item.basis.z[rows] * item.eligible[rows, None] for item in inputs)
    return Problem(
        z1=z1,
        z2=z2,
        treated1=trial.first.treated[rows] == 1,
        treated2=trial.second.treated[rows] == 1,
        weight=trial.sampling.weight[rows] / trial.sampling.weight[rows].sum(),
        inverse1=model.inverse1[rows],
        inverse2=model.inverse2[rows],
        y=model.y[rows],
        effect1=model.effect1[rows],
        effect2=model.effect2[rows],
        residual=model.residual[rows],
        continuation=continuation_of(trial, model.inverse1, rows),
    )
