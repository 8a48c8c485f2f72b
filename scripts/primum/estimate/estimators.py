"""The poster's estimators of a regime's value, as scores: their mean is the estimate, their spread its error.

A regime is given as `chances`: for each stage, one policy by arms by patients.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Cohort
from primum.estimate.basis import Standardised, fewest_terms, stage_terms, standardise
from primum.estimate.bends import fit_bends
from primum.estimate.gestimation import Equation, Estimate, g_estimate
from primum.estimate.intervals import ratio
from primum.estimate.noise import follows
from primum.estimate.quantities import GAIN
from primum.estimate.scores import Chances, Scorer, backward_step, under
from primum.policies.terms import Term
from primum.study.settings import Study


@dataclass(frozen=True)
class EffectModel:
    """One stage's effects on one endpoint, unshrunk."""

    terms: tuple[Term, ...]
    standardised: Standardised
    equation: Equation
    estimate: Estimate

    @cached_property
    def effects(self) -> Floats:
        """Arms by patients."""
        active, effects = self.equation.active, np.zeros(self.equation.stage.open.shape)
        effects[1:] = active * (self.estimate.coefficients.reshape(len(active), -1) @ self.equation.z.T)
        return effects

    def influence_on(self, weights: Floats, folds: Sequence[Bools] = ()) -> Floats:
        """Each patient's influence, through β, on Σ weights · effects.

        A rule learned outside a fold follows the errors of β. So the patients of each of these folds count at the rate
        of their own fold's rule, which in effect judges it by their own β.
        """
        influence, z, weights = self.estimate.influence, self.equation.z, weights[1:] * self.equation.active
        rate = (weights @ z).ravel()
        scores = influence @ rate
        for rows in folds:
            own_rate = ratio((weights[:, rows] @ z[rows]).ravel(), self.equation.sampling.mass[rows].sum())
            scores[rows] += influence[rows] @ (own_rate - rate)
        return np.asarray(scores)


def effect_models(cohort: Cohort, study: Study, scorer: Scorer, quantity: int) -> list[EffectModel]:
    """From every patient, with cross-fitted working models. Default modifiers take the bends that the data support."""
    endpoint, parts = scorer.quantities[quantity].endpoint, list[tuple[tuple[Term, ...], Standardised, Equation]]()
    means = [under(stage.chance, mean) for stage, mean in zip(scorer.stages, endpoint.means, strict=True)]
    y = endpoint.values
    for index, stage in reversed(list(enumerate(scorer.stages))):
        offered, centred = stage_terms(cohort, study, index), y - means[index]
        straight = Equation(stage, standardise(offered.terms, stage.history, stage.due).z, scorer.sampling)
        terms = offered.terms
        for curve, bend in fit_bends(straight, offered.curves, straight.residual(centred)).items():
            bends = (*curve.kinks, *curve.steps)
            found = fewest_terms([curve.line], bends, stage.history.take(stage.due), bend.T[stage.due])
            terms += tuple(term for term in found if term != curve.line)
        standardised = standardise(terms, stage.history, stage.due)
        parts.insert(0, (terms, standardised, Equation(stage, standardised.z, scorer.sampling)))
        y = y - stage.own(stage.contrasts(endpoint.means[index]))
    estimates = g_estimate([equation for *_, equation in parts], endpoint.values, means)
    return [EffectModel(*part, estimate) for part, estimate in zip(parts, estimates, strict=True)]


@dataclass(frozen=True)
class Estimators:
    scorer: Scorer
    models: Sequence[EffectModel] = ()  # of the outcome; without them, only the estimators that need none
    folds: Sequence[Bools] = ()  # for a learned regime, the patients whom each fold held out

    def gains(self, chances: Chances) -> dict[str, Floats]:
        """Over the control."""
        ipw, robust = self.ipw(chances) - self.control["ipw"], self.scorer.scores(chances, GAIN)[0]
        if not self.models:
            return {"ipw": ipw, "augmented_ipw": robust}
        plain, augmented = self.assisted(chances), self.augmented_assisted(chances)
        return {"assisted": plain, "augmented_assisted": augmented, "ipw": ipw, "augmented_ipw": robust}

    @cached_property
    def control(self) -> dict[str, Floats]:
        """The control's value. Equation (1) takes every effect away from Y, and then adds equation (2)."""
        scorer = self.scorer
        assisted = scorer.quantities[GAIN].endpoint.values
        for stage, model in zip(scorer.stages, self.models, strict=False):
            given = stage.arm == np.arange(stage.arms)[:, None]
            assisted = assisted - stage.own(model.effects) - model.influence_on(given * scorer.sampling.mass)
        ipw, robust = self.ipw(scorer.control), scorer.values(scorer.control, GAIN)[0]
        return {"assisted": assisted, "augmented_assisted": assisted, "ipw": ipw, "augmented_ipw": robust}

    def ipw(self, chances: Chances) -> Floats:
        """Hájek's ratio Σ wY / Σ w, linearised."""
        y, mass = self.scorer.quantities[GAIN].endpoint.values, self.scorer.sampling.mass
        weight = follows(self.scorer.stages, chances)[0]
        weight = weight / (mass @ weight or 1.0)
        value = mass @ (weight * y)
        return np.asarray(value + weight * (y - value))

    def assisted(self, chances: Chances) -> Floats:
        """Equation (2):  Σ_k I_k · g_k(π_k), where I_k = Π 1{A = π} / f over the stages before k."""
        mass = self.scorer.sampling.mass
        scores, reach = np.zeros(len(mass)), np.ones(len(mass))
        for stage, (chance,), model in zip(self.scorer.stages, chances, self.models, strict=True):
            scores += reach * under(chance, model.effects) + model.influence_on(mass * reach * chance, self.folds)
            reach = reach * under(chance, stage.inverse)
        return scores

    def augmented_assisted(self, chances: Chances) -> Floats:
        """Equation (3), backwards:  D_k = g_k(π) + m_k(π) + 1{A_k = π} / f · (D_{k+1} − m_k(π))."""
        scorer, effects = self.scorer, [model.effects for model in self.models]
        later, scores = scorer.later_effects(chances, effects), under(chances[-1], effects[-1])
        for k in reversed(range(len(later))):
            scores = under(chances[k], effects[k] + backward_step(scorer.stages[k], later[k], scores))
        # Forwards: the weight that the mean gives each patient's effects, directly and through the earlier m.
        direct, through_m = scorer.sampling.mass, np.zeros(scores.shape[-1])
        for k, (stage, (chance,), model) in enumerate(zip(scorer.stages, chances, self.models, strict=True)):
            scores += model.influence_on((direct + through_m) * chance, self.folds)
            if k < len(later):
                through_m = scorer.continuations[k].transposed(chance * (through_m + direct * (1 - stage.inverse)))
                direct = direct * under(chance, stage.inverse)
        return np.asarray(scores[0])
