"""Regimes side by side under each estimator, and the effect models' coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from primum.arrays import Floats
from primum.intervals import Means, mean_of
from primum.smart.evidence import ESTIMATORS, Coefficient, Difference, Disagreement, Interval, Kind, RegimeValue
from primum.smart.gestimation import Estimate
from primum.smart.selection import Scores, effects_of, held_out_scores
from primum.smart.terms import label_of
from primum.smart.trial import Trial
from primum.smart.values import Evaluator, Regime
from primum.study import Study
from primum.summary import policy_entry


def intervals_of(means: Means, confidence: float) -> list[Interval]:
    rows = np.column_stack([means.estimate, means.se, *means.interval(confidence)]) + 0.0
    return [Interval(*row) for row in rows.tolist()]


class Comparison:
    """The scores of each estimator, in the order of ESTIMATORS, for regimes with one set of rules or one a fold."""

    def __init__(self, evaluator: Evaluator, y: Floats, estimates: tuple[Estimate, Estimate], study: Study) -> None:
        self.evaluator, self.trial, self.estimates, self.study = evaluator, evaluator.trial, estimates, study
        assisted = evaluator.assisted_baseline(y, estimates)
        self.never_ipw = evaluator.ipw_value(evaluator.never)
        self.never = np.column_stack([assisted, assisted, self.never_ipw, evaluator.never_value[:, 0]])

    def gains(self, regime: Regime) -> Floats:
        """A column for each estimator, then one for the disagreement."""
        evaluator = self.evaluator
        plain, augmented = (evaluator.assisted_gain(regime, self.estimates, augmented=flag) for flag in (False, True))
        ipw, robust = evaluator.ipw_value(regime) - self.never_ipw, evaluator.augmented_ipw_gain(regime)[:, 0]
        return np.column_stack([plain, augmented, ipw, robust, augmented - robust])

    def gaps_by_stage(self, by_fold: Sequence[Regime]) -> list[Interval]:
        """The disagreement over the first rule alone, and over what the second adds: summed, errors can cancel."""

        def gaps(regime: Regime) -> Floats:
            first = self.gains(replace(regime, treat2=self.evaluator.never.treat2))[:, -1]
            return np.column_stack([first, self.gains(regime)[:, -1] - first])

        means = mean_of(held_out_scores(self.trial, gaps, by_fold).values, self.trial.sampling)
        return intervals_of(means, (1 + self.study.confidence) / 2)  # Bonferroni, for two

    def by_estimator(self, scores: Scores) -> dict[str, Interval]:
        return dict(zip(ESTIMATORS, intervals_of(scores.means(self.trial), self.study.confidence), strict=False))

    def table(
        self, regimes: Mapping[str, tuple[Kind, Sequence[Regime]]]
    ) -> tuple[tuple[RegimeValue, ...], tuple[Difference, ...]]:
        gains = {name: held_out_scores(self.trial, self.gains, by_fold) for name, (_, by_fold) in regimes.items()}
        values = tuple(self.value(name, kind, by_fold, gains[name]) for name, (kind, by_fold) in regimes.items())
        differences = []
        for (versus, earlier), (name, later) in combinations(gains.items(), 2):
            paired = Scores(later.values - earlier.values, later.instability + earlier.instability)
            differences.append(Difference(name, versus, self.by_estimator(paired)))
        return values, tuple(differences)

    def value(self, name: str, kind: Kind, by_fold: Sequence[Regime], gains: Scores) -> RegimeValue:
        study = self.study
        values = Scores(study.sign * (self.never + gains.values[:, :-1]), gains.instability[:-1])
        effects = effects_of(self.evaluator, held_out_scores(self.trial, self.evaluator.augmented_ipw_gain, by_fold))
        risks = intervals_of(effects[1:-1], study.confidence)
        return RegimeValue(
            name=name,
            kind=kind,
            value=self.by_estimator(values),
            gain=self.by_estimator(gains),
            added_risk={event.name: risk for event, risk in zip(study.adverse_events, risks, strict=True)},
            treated_share=policy_entry(effects, study)["treated_share"],
            disagreement=intervals_of(mean_of(gains.values[:, -1], self.trial.sampling), study.confidence)[0],
        )


def disagreement_of(gaps: Sequence[Interval]) -> Disagreement:
    apart = [
        f"{abs(gap.estimate):.3g} {'above' if gap.estimate > 0 else 'below'} the model-free one at the {stage} decision"
        for stage, gap in zip(("first", "second"), gaps, strict=True)
        if not gap.low <= 0 <= gap.high
    ]
    if not apart:
        return Disagreement(
            False,
            "The assisted and the model-free estimates of the learned rule's gain agree to within chance. "
            "In a small trial that does not show the effect model to be right.",
        )
    return Disagreement(
        True,
        f"The assisted estimate of the learned rule's gain is {' and '.join(apart)}, "
        "more than chance explains. The effect model "
        "is probably wrong: trust the augmented IPW figures, on which the verdict rests, and consider adding squares "
        "or interactions to `effect_modifiers`.",
    )


def coefficient_table(trial: Trial, estimates: Sequence[Sequence[Estimate]], study: Study) -> tuple[Coefficient, ...]:
    table = []
    for endpoint, by_stage in zip(study.endpoints, estimates, strict=True):
        for index, (stage, estimate) in enumerate(zip(trial.stages, by_stage, strict=True)):
            units = stage.modifiers.to_user_units * (study.sign if endpoint is study.outcome else 1)
            means = replace(
                mean_of(estimate.influence @ units.T, trial.sampling), estimate=units @ estimate.coefficients
            )
            names = "intercept", *map(label_of, stage.modifiers.terms)
            effects = intervals_of(means, study.confidence)
            table += [Coefficient(endpoint.name, index + 1, *row) for row in zip(names, effects, strict=True)]
    return tuple(table)
