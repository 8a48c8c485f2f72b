"""Estimators of a regime's value, as per-patient scores: their mean is the estimate, their spread its error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from primum.arrays import Bools, Floats
from primum.smart.continuation import Continuation, continuation_of
from primum.smart.gestimation import Estimate
from primum.smart.model import Model
from primum.smart.trial import Trial


@dataclass(frozen=True)
class Regime:
    """Whom to treat. `treat2` is given each patient's recorded history, and is false unless randomised again."""

    treat1: Bools
    treat2: Bools


@dataclass(frozen=True)
class Evaluator:
    """A trial with its cross-fitted model."""

    trial: Trial
    model: Model
    continuation: Continuation

    @classmethod
    def of(cls, trial: Trial, model: Model) -> "Evaluator":
        return cls(trial, model, continuation_of(trial, model.inverse1))

    @property
    def never(self) -> Regime:
        no_one = np.zeros(len(self.model.y), dtype=bool)
        return Regime(no_one, no_one)

    @cached_property
    def never_value(self) -> Floats:
        return self.augmented_ipw_value(self.never)

    def weights(self, regime: Regime) -> tuple[Floats, Floats]:
        """1{A1 = π1}/f1, and that times 1{A2 = π2}/f2."""
        first = (self.trial.first.treated == regime.treat1) * self.model.inverse1
        return first, first * (self.trial.second.treated == regime.treat2) * self.model.inverse2

    def augmented_gain(self, regime: Regime, effect1: Floats, effect2: Floats) -> Floats:
        """The summand of equation (3): π1 g1 + 1{A1 = π1}/f1 · (π2 g2 − m(H1, A1)) + m(H1, π1)."""
        control, treatment = self.continuation.by_arm(regime.treat2[:, None] * effect2)
        return np.where(regime.treat1[:, None], effect1 + treatment, control)

    def augmented_ipw_value(self, regime: Regime) -> Floats:
        """Patients by endpoints: equation (3), plus the weighted residuals that undo a wrong effect model."""
        model, (first, both) = self.model, self.weights(regime)
        gain = self.augmented_gain(regime, model.effect1, model.effect2)
        return model.baseline + gain + first[:, None] * model.surprise + both[:, None] * model.residual

    def augmented_ipw_gain(self, regime: Regime) -> Floats:
        """Patients by endpoints: the gain, each added risk and the share treated, against never treating."""
        return self.augmented_ipw_value(regime) - self.never_value

    def ipw_value(self, regime: Regime) -> Floats:
        """Hájek's ratio Σ wY / Σ w, linearised."""
        y, weight = self.model.y[:, 0], self.weights(regime)[1]
        weight = weight / (self.mean(weight) or 1.0)
        value = self.mean(weight * y)
        return value + weight * (y - value)

    def assisted_baseline(self, y: Floats, estimates: tuple[Estimate, Estimate]) -> Floats:
        """Y − μ2 − μ1, the value of never treating. Equation (1) adds equation (2) to it."""
        scores = y
        for stage, estimate in zip(self.trial.stages, estimates, strict=True):
            scores = scores - self.with_influence(stage.treated[:, None] * stage.modifiers.z, estimate)
        return scores

    def assisted_gain(self, regime: Regime, estimates: tuple[Estimate, Estimate], *, augmented: bool) -> Floats:
        """Equation (2), π1 g1 + 1{A1 = π1}/f1 · π2 g2, or else equation (3)."""
        first, second = self.trial.first.modifiers.z, self.trial.second.modifiers.z
        if augmented:
            later = self.augmented_gain(regime, np.zeros(1), second)
        else:
            later = (self.weights(regime)[0] * regime.treat2)[:, None] * second
        earlier = regime.treat1[:, None] * first
        return self.with_influence(earlier, estimates[0]) + self.with_influence(later, estimates[1])

    def with_influence(self, terms: Floats, estimate: Estimate) -> Floats:
        """termsᵀβ, plus each patient's influence through β: the sandwich variance of the stacked equations."""
        return np.asarray(terms @ estimate.coefficients + estimate.influence @ self.mean(terms))

    def mean(self, values: Floats) -> Floats:
        return np.asarray(np.average(values, axis=0, weights=self.trial.sampling.weight))
