"""What stands behind the verdict of a study with several decisions."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from primum.data.cohort import Cohort, Decision
from primum.estimate.basis import stage_terms
from primum.estimate.embedded import Choice, embedded_regimes
from primum.estimate.estimators import EffectModel, Estimators, effect_models
from primum.estimate.fit import training_rows
from primum.estimate.intervals import mean_of
from primum.estimate.noise import follows, kish
from primum.estimate.quantities import GAIN
from primum.estimate.scores import Chances, Scorer
from primum.policies.policy import Policy
from primum.policies.support import has_choice
from primum.policies.terms import label_of
from primum.study.settings import Study
from primum.study.syntax import LEARNED
from primum.summary.printed_rules import ORDINALS, printed_rules
from primum.summary.regimes import HeldOut, Valued, difference, interval, too_few, valued, written_regimes

MOST_CELLS = 200
MOST_PAIRED = 9  # embedded regimes; with more, each is compared with the best alone


def sequence_keys(
    cohort: Cohort, study: Study, scorer: Scorer, rules: Policy, learned: HeldOut, delivered: bool
) -> dict[str, Any]:
    """`scorer` is cross-fitted, and `rules` holds the learned rules even where they are withheld."""
    models = [effect_models(cohort, study, scorer, quantity) for quantity in range(len(study.endpoints))]
    estimators = Estimators(scorer, models[GAIN])
    held_out = Estimators(
        learned.scorer,
        models[GAIN] if learned.scorer is scorer else effect_models(cohort, study, learned.scorer, GAIN),
        [~train for fold in range(study.folds) for train in training_rows(cohort, study, fold)],
    )
    rule = valued(LEARNED, "learned", learned.chances, held_out, study, learned.inflation)
    tried = [stage.support.tried(history) for stage, history in zip(rules.stages, cohort.histories, strict=True)]
    return {
        "cells": cells(cohort),
        "without_overlap": [
            int(np.sum(decision.due & ~has_choice(arms, first=index == 0)))
            for index, (decision, arms) in enumerate(zip(cohort.decisions, tried, strict=True))
        ],
        "search": study.search,
        "rules": printed_rules(rules, cohort),
        "delivered": delivered,
        **comparison(cohort, study, estimators, rule),
        "coefficients": [row for index, each in enumerate(models) for row in coefficients(each, index, study)],
        "dropped_modifiers": [list(stage_terms(cohort, study, index).dropped) for index in range(len(study.stages))],
        "disagreement": disagreement(held_out, learned.chances, study.confidence),
    }


def cells(cohort: Cohort) -> list[dict[str, Any]]:
    """The commonest paths through the design. An arm is None where the decision was not due."""
    _, examples, counts = np.unique(cohort.sequence, return_index=True, return_counts=True)
    found = []
    for index in sorted(np.argsort(-counts, kind="stable")[:MOST_CELLS]):
        arms = [d.arms[d.arm[examples[index]]] if d.due[examples[index]] else None for d in cohort.decisions]
        found.append({"first": arms[0], "second": arms[1], "arms": arms, "patients": int(counts[index])})
    return found


def comparison(cohort: Cohort, study: Study, estimators: Estimators, learned: Valued) -> dict[str, Any]:
    scorer = estimators.scorer
    regimes, complete = embedded_regimes(scorer)
    embedded = []
    for regime in regimes:
        name = ", then ".join(filter(None, map(choice_name, regime.choices, cohort.decisions)))
        embedded.append(valued(name, "embedded", scorer.chances_of(regime.arms(scorer.stages)), estimators, study))
    best = max(embedded, key=lambda r: (not too_few(r.followers), r.entry["gain"]["augmented_ipw"]["estimate"]))
    level = 1 - (1 - study.confidence) / max(len(embedded) - 1, 1)
    for each in embedded:
        each.entry["like_best"] = not falls_short(each, best, scorer, level)
    every = [*embedded, *written_regimes(cohort, study, estimators), learned]
    pairs = [
        pair
        for pair in combinations(every, 2)
        if len(embedded) <= MOST_PAIRED or pair[0].kind != "embedded" or best.name in (pair[0].name, pair[1].name)
    ]
    return {
        "regimes": [each.entry for each in every],
        "best_embedded": best.name,
        "every_embedded": complete,
        "differences": [difference(*pair, scorer, study) for pair in pairs],
    }


def choice_name(choice: Choice, decision: Decision) -> str:
    names = decision.arms
    among = [f" (of {', '.join(names[arm] for arm in options)})" if len(choice) > 1 else "" for _, options in choice]
    arms = " or ".join(names[arm] + options for (arm, _), options in zip(choice, among, strict=True))
    return arms and f"{decision.treatment.column} = {arms}"


def falls_short(regime: Valued, best: Valued, scorer: Scorer, level: float) -> bool:
    """A one-sided test. At Bonferroni's level, the regime that is truly best fails none with the study's confidence."""
    lead = mean_of(best.gains["augmented_ipw"] - regime.gains["augmented_ipw"], scorer.sampling)
    return (interval(lead, 2 * level - 1, min(regime.followers, best.followers))["low"] or 0) > 0


def coefficients(models: Sequence[EffectModel], endpoint: int, study: Study) -> list[dict[str, Any]]:
    """In the endpoint's own units and sign, whatever the goal."""
    rows = []
    for number, (model, stage) in enumerate(zip(models, study.stages, strict=True), start=1):
        arms, terms = stage.treatment.names[1:], ("intercept", *map(label_of, model.terms))
        units = np.kron(np.eye(len(arms)), model.standardised.to_user_units) * (1 if endpoint else study.sign)
        means = mean_of(units @ model.estimate.influence.T, model.equation.sampling)
        means = means.shifted(units @ model.estimate.coefficients)
        rows += [
            {
                "endpoint": study.endpoints[endpoint].name,
                "role": "adverse_event" if endpoint else "outcome",
                "stage": number,
                "arm": arms[index // len(terms)],
                "term": terms[index % len(terms)],
                "effect": interval(means[[index]], study.confidence),
            }
            for index in model.equation.identified
        ]
    return rows


def disagreement(estimators: Estimators, chances: Chances, confidence: float) -> dict[str, Any]:
    """Assisted less model-free gain, over what each of the learned rules adds in turn: summed, errors can cancel."""
    scorer, apart, before = estimators.scorer, [], np.zeros(1)
    for count, ordinal in enumerate(ORDINALS[: len(chances)], start=1):
        so_far = [*chances[:count], *scorer.control[count:]]
        gaps = estimators.augmented_assisted(so_far) - scorer.scores(so_far, GAIN)[0]
        followers = float(kish(follows(scorer.stages, so_far) * scorer.sampling.mass)[0])
        gap = interval(mean_of(gaps - before, scorer.sampling), 1 - (1 - confidence) / len(chances), followers)
        if (gap["low"] or 0) > 1e-12 or (gap["high"] or 0) < -1e-12:
            size = gap["estimate"] or 0
            apart.append(
                f"{abs(size):.3g} {'above' if size > 0 else 'below'} the model-free one at the {ordinal} decision"
            )
        before = gaps
    if not apart:
        message = (
            "The assisted and the model-free estimates of the learned rule's gain agree to within chance. "
            "In a small trial that does not show the effect model to be right."
        )
    else:
        message = (
            f"The assisted estimate of the learned rule's gain is {' and '.join(apart)}, more than chance explains. "
            "The effect model is probably wrong: trust the augmented IPW figures, on which the verdict rests, and "
            "consider adding squares or interactions to `effect_modifiers`."
        )
    return {"flagged": bool(apart), "message": message}
