"""Refit on every patient, choose both policies, and say what they are worth."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from primum.arrays import Ints
from primum.certify import verdict_of
from primum.cohort import Cohort
from primum.design import Result
from primum.intervals import Means
from primum.origin import origin_of
from primum.scores import mean_nuisance
from primum.single.candidates import DECISION_LEVELS, line_up
from primum.single.carry import Refitted, Winner, choose_winner
from primum.single.family import Family
from primum.single.fitting import Fit, Population, policy_columns, population_of, rule_columns, training_of
from primum.single.gathering import evidence_of, frontier
from primum.single.learned import Learned
from primum.single.ledger import Ledger
from primum.single.limits import Programme, caps_of
from primum.single.path import project, solve_path
from primum.single.policy import MINUS_ONE, NO_ONE, Score, SinglePolicy
from primum.single.selection import Selection, pooled_ledger, starting_share
from primum.single.stages import DECISION
from primum.single.training import Training
from primum.single.tree_rule import learn_tree
from primum.study import Study
from primum.summary import LOOSENING, delivers, heading, learned_entries, limit_entries, message_of, policy_entry

NEARLY = 0.9


def refit(cohort: Cohort, study: Study, fits: Sequence[Fit], selection: Selection) -> Result:
    population, ledger = population_of(cohort, study, fits[0].overlap), pooled_ledger(cohort, fits)
    training, options = refit_paths(cohort, study, fits, selection, population)

    def learn(tasks: list[str]) -> Learned:
        winner = choose_winner([options[task] for task in tasks], ledger, study, selection.passed[tasks[0]])
        return learned(winner, population, ledger, study)

    flexible, smooth = learn([DECISION]), learn([task for task in options if task != DECISION])
    rule = learn_tree(cohort, study, population, ledger) if study.rule == "tree" else flexible
    fixed = comparators(options[DECISION], population, ledger, study)
    if study.rule == "tree":
        fixed["flexible"] = flexible.entry or fixed["treat_none"]
    summary = heading(cohort, study, rule.verdict, message_of(rule.verdict, rule.entry, study)) | {
        "smooth_verdict": smooth.verdict,
        "unsupported_rows": int((~population.supported).sum()),
        "policies": {
            **learned_entries(rule.verdict, rule.entry, study),
            **learned_entries(smooth.verdict, smooth.entry, study, ("smooth", "smooth_candidate")),
            **fixed,
        },
        "limits": limits_summary(options[DECISION], selection.passed[DECISION], rule, training, ledger, study),
        **({"tree": rule.tree} if rule.tree else {}),
        "repeats": len(fits[0].splits),
        "targeting": study.targeting,
        "grid": [
            {"policy": "recommended" if task == DECISION else "smooth", "beta": option.refit.path.beta, **asdict(cell)}
            for task, option in options.items()
            for cell in option.refit.path.cells
        ],
    }

    policy = candidate = policy_of(cohort, study, fits[0], rule, smooth)
    if not delivers(rule.verdict, study):
        policy = replace(policy, threshold=NO_ONE)
    if not delivers(smooth.verdict, study):
        policy = replace(policy, smooth_score=MINUS_ONE)
    frontiers = tuple(frontier(option, ledger, selection.passed[task]) for task, option in options.items())
    return Result(summary, policy, evidence_of(fits, population, ledger, candidate, frontiers))


def comparators(decision: Refitted, population: Population, ledger: Ledger, study: Study) -> dict[str, Any]:
    natural = decision.family.levels[decision.refit.nearest_unconstrained(decision.family.levels)]
    effects = {
        "unconstrained": ledger.effects(decision.family.unconstrained(), decision.family.instability[natural]),
        "treat_all": ledger.effects(population.overlaps.astype(float)),
        "treat_none": ledger.effects(np.zeros(len(population.overlaps))),
    }
    return {name: policy_entry(means, study) for name, means in effects.items()}


def limits_summary(
    decision: Refitted, passed: Ints, rule: Learned, training: Training, ledger: Ledger, study: Study
) -> list[dict[str, Any]]:
    """A limit binds if it is nearly used up, if the models put a price on it, or if it stopped the walk at once."""
    caps = np.array(study.limits)
    if rule.entry is None:
        levels = decision.family.levels
        first = levels[(DECISION_LEVELS[levels] >= starting_share(ledger, study)) & ~np.isin(levels, passed[:-1])][:2][
            -1:
        ]
        used = Means.joined(decision.family.means(ledger, ledger.rows[1:], first)).upper(study.confidence)
        return limit_entries(study, (used > caps).tolist(), None)
    used = np.array([*(risk["upper"] for risk in rule.entry["added_risk"].values()), rule.entry["treated_share"]])
    programme, room = Programme(training, study, project(training)[2]), caps_of(training, study)
    now, extra = programme.solve(room), np.zeros(len(caps))
    binding = ((used >= NEARLY * caps) | (now.prices > 0)) & (used[-1] < training.coverage - 1e-9)
    for index in np.flatnonzero(binding):
        extra[index] = programme.solve(room * (1 + LOOSENING * (np.arange(len(room)) == index))).gain - now.gain
    return limit_entries(study, binding.tolist(), (np.maximum(extra, 0) * training.outcome_range).tolist())


def refit_paths(
    cohort: Cohort, study: Study, fits: Sequence[Fit], selection: Selection, population: Population
) -> tuple[Training, dict[str, Refitted]]:
    """The refit follows the mean of all the folds' models, which is steadier than any one of them."""
    pooled = tuple(
        mean_nuisance(models) for models in zip(*(split.on_sample for fit in fits for split in fit.splits), strict=True)
    )
    training = training_of(cohort, population, pooled, np.ones(len(cohort), dtype=bool))
    predictions = (
        np.array([*(n.contrast for n in pooled), np.ones(len(training.x))]) * training.mass * training.coverage
    )
    options = {}
    for task, rows in sorted(selection.rows.items(), key=lambda item: (item[0] != DECISION, item[1][0][0].path.beta)):
        path = solve_path(training, study, rows[0][0].path.beta, smooth=task != DECISION)
        options[task] = Refitted(Family(rows, fits, population), line_up(path, training), predictions)
    return training, options


def learned(winner: Winner | None, population: Population, ledger: Ledger, study: Study) -> Learned:
    if winner is None:
        return Learned(verdict_of(None))
    row, levels = winner.refitted.refit, np.array([winner.level])
    weights, threshold = row.policy_at(winner.level)
    score = Score.of(row.path.atoms, weights)
    treat = row.chance(score(population.inputs) - threshold) * population.supported
    share = float(np.average(treat, weights=ledger.sampling.weight))
    effects = Means.joined(winner.refitted.means(ledger, ledger.rows, levels))
    entry = policy_entry(effects, study, share=share, gain_lower=winner.choice.gain_lower)
    entry |= {"beta": row.path.beta, "lambda": row.multiplier(winner.level)}
    return Learned(verdict_of(winner.choice), entry, score, threshold, row.path.beta)


def policy_of(cohort: Cohort, study: Study, fit: Fit, rule: Learned, smooth: Learned) -> SinglePolicy:
    encoding, columns = cohort.decisions[0].encoding, policy_columns(cohort, study, fit.overlap)
    return SinglePolicy(
        id=study.id,
        encoding=encoding.only(columns),
        overlap=fit.overlap.on(encoding.positions(columns)),
        rule_inputs=rule_columns(cohort, study),
        score=rule.score,
        threshold=rule.threshold,
        smooth_score=smooth.score,
        beta=smooth.beta,
        origin=origin_of(cohort, study, columns),
    )
