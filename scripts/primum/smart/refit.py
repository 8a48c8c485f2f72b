"""The last stage: search again on every patient, and gather the evidence."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from primum.certify import verdict_of
from primum.cohort import Cohort
from primum.design import Result
from primum.smart import summary
from primum.smart.comparison import Comparison, coefficient_table, disagreement_of
from primum.smart.delivery import policy_of
from primum.smart.evidence import Evidence, Kind
from primum.smart.gestimation import g_estimate
from primum.smart.model import Fit, cross_fitted, held_out, model_of, pooled
from primum.smart.path import has_limits, search_again
from primum.smart.policy import LinearRule
from primum.smart.problem import problem_of
from primum.smart.regimes import embedded_regimes, written_regime
from primum.smart.selection import Selection, carried_to_refit, room_for_refit
from primum.smart.shrinkage import fit_effects
from primum.smart.syntax import LEARNED
from primum.smart.trial import rule_inputs_of, trial_of
from primum.smart.values import Evaluator, Regime
from primum.study import Study
from primum.summary import delivers, heading, learned_entries, limit_entries, message_of, policy_entry


def refit_rules(cohort: Cohort, study: Study, fits: Sequence[Fit], selection: Selection) -> Result:
    trial, overlaps, choice = trial_of(cohort, study), fits[0].overlaps, selection.choice
    inputs = rule_inputs_of(cohort, study, trial, overlaps)
    everyone = np.ones(len(cohort), dtype=bool)
    endpoints = [fit_effects(trial, *pooled(fits, index), everyone) for index in range(trial.endpoints.shape[1])]
    problem = problem_of(trial, inputs, model_of(trial, endpoints), everyone, study.seed)

    # Where nothing passed, the evidence shows the rule that ignores the limits.
    by_fold = selection.candidates[-1 if choice is None else choice.index]
    room = np.inf if choice is None else room_for_refit(selection, choice.index, study)
    tested = np.mean([problem.predicted(fold_rules) for fold_rules in by_fold], axis=0)
    rules, extra_gains = search_again(problem, study, len(cohort), tested, np.asarray(room))
    carried = carried_to_refit(selection, problem.predicted(rules) - tested)
    policy = policy_of(rules, inputs, overlaps, cohort, study)

    verdict = verdict_of(carried.choice)
    if choice is not None and not rules.treats_anyone:  # there is nothing to deliver, whatever the folds found
        verdict, study = "no_demonstrated_benefit", replace(study, require_benefit=True)
    delivered = delivers(verdict, study)

    regimes: dict[str, tuple[Kind, Sequence[Regime]]] = {}
    regimes |= {name: ("embedded", [regime]) for name, regime in embedded_regimes(cohort, study).items()}
    regimes |= {name: ("written", [written_regime(cohort, study, name)]) for name in study.regimes}
    regimes[LEARNED] = "learned", [fold_rules.regime(inputs) for fold_rules in by_fold]
    estimates = [g_estimate(trial, endpoint.working, endpoint.y, everyone) for endpoint in endpoints]
    evaluator = Evaluator.of(trial, cross_fitted(trial, fits))
    chances = [held_out([fit.endpoints[0].working[at].propensity for fit in fits], trial.fold) for at in (0, 1)]
    comparison = Comparison(evaluator, endpoints[0].y, estimates[0], study)
    values, differences = comparison.table(regimes)
    embedded = [value for value in values if value.kind == "embedded"]

    evidence = Evidence(
        cells=summary.cells_of(trial, cohort),
        without_overlap=tuple(
            int((stage.randomised & ~overlap.holds(stage.x)).sum())
            for stage, overlap in zip(trial.stages, overlaps, strict=True)
        ),
        search=study.search,
        rules=summary.printed_rules(policy, cohort, study),
        delivered=delivered,
        regimes=values,
        best_embedded=max(embedded, key=lambda value: value.gain["augmented_ipw"].estimate).name,
        differences=differences,
        coefficients=coefficient_table(trial, estimates, study),
        dropped_modifiers=tuple(stage.modifiers.dropped for stage in trial.stages),
        disagreement=disagreement_of(comparison.gaps_by_stage(regimes[LEARNED][1])),
        path=summary.path_of(selection, study),
        propensities=(chances[0], chances[1]),
    )
    entry = None
    if carried.choice is not None:
        entry = policy_entry(carried.effects[carried.choice.index], study, gain_lower=carried.choice.gain_lower)
    policies = learned_entries(verdict, entry, study)
    if has_limits(study):
        policies["unconstrained"] = policy_entry(selection.effects[-1], study)
    binding = summary.binding_limits(selection, study)
    headline = heading(cohort, study, verdict, message_of(verdict, entry, study)) | {
        "unsupported_rows": int((~inputs[0].eligible | (trial.second.randomised & ~inputs[1].eligible)).sum()),
        "policies": policies,
        "limits": limit_entries(study, binding, None if choice is None else extra_gains.tolist()),
    }
    if not delivered:
        policy = replace(policy, first=LinearRule(), second=LinearRule(), otherwise=LinearRule())
    aggregates = {name: value for name, value in vars(evidence).items() if name != "propensities"}
    return Result(headline | msgspec.json.decode(msgspec.json.encode(aggregates)), policy, evidence)
