"""Refit on every patient, choose both policies, and say what they are worth."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from primum.arrays import Ints
from primum.certify import Verdict, verdict_of
from primum.cohort import Cohort
from primum.design import Result
from primum.scores import Nuisance, two_valued
from primum.single.candidates import line_up
from primum.single.carry import Refitted, Winner, choose_winner
from primum.single.evidence import Evidence, Frontier
from primum.single.family import Family, thinned
from primum.single.fitting import Fit, Population, policy_columns, population_of, rule_columns, training_of
from primum.single.ledger import SHARE, Ledger, held_out_nuisances
from primum.single.path import solve_path
from primum.single.policy import MINUS_ONE, NO_ONE, Score, SinglePolicy
from primum.single.selection import Selection, pooled_ledger
from primum.single.stages import DECISION
from primum.single.summary import delivers, fixed_entry, ledger_rows, message_of, policy_entry
from primum.single.training import Training
from primum.study import Study

FRONTIER_POINTS = 32
SMOOTH_FRONTIER_POINTS = 6


@dataclass(frozen=True)
class Learned:
    """One policy with its own verdict, whether or not it is then delivered."""

    verdict: Verdict
    entry: dict[str, Any] | None = None
    score: Score = MINUS_ONE
    threshold: float = NO_ONE
    beta: float = 0.0


def refit(cohort: Cohort, study: Study, fits: Sequence[Fit], selection: Selection) -> Result:
    population, ledger = population_of(cohort, study, fits[0].overlap), pooled_ledger(cohort, fits)
    training, options = refit_paths(cohort, study, fits, selection, population)
    decision, smooth_tasks = options[DECISION], [task for task in options if task != DECISION]
    winner = choose_winner([decision], ledger, study, selection.passed[DECISION])
    rule = learned(winner, training, population, ledger, study)
    smooth_options = [options[task] for task in smooth_tasks]
    smooth_winner = choose_winner(smooth_options, ledger, study, selection.passed[smooth_tasks[0]])
    smooth = learned(smooth_winner, training, population, ledger, study)

    no_one = fixed_entry(ledger, np.zeros(len(cohort)), study)
    natural = np.abs(decision.refit.positions - len(decision.refit.path.cells)).argmin()
    policies = {
        **delivered_entries("recommended", "candidate", rule, no_one, study),
        **delivered_entries("smooth", "smooth_candidate", smooth, no_one, study),
        "unconstrained": fixed_entry(
            ledger, decision.family.unconstrained(), study, decision.family.instability[natural]
        ),
        "treat_all": fixed_entry(ledger, population.overlaps.astype(float), study),
        "treat_none": no_one,
    }
    summary = {
        "design": "one_decision",
        "verdict": rule.verdict,
        "message": message_of(rule.verdict, rule.entry["treated_share"] if rule.entry else 0.0, study),
        "smooth_verdict": smooth.verdict,
        "confidence": study.confidence,
        "bounds": "lower and upper are each one-sided",
        "outcome": {"name": study.outcome.name, "goal": study.goal, "yes_no": two_valued(cohort.outcome)},
        "caps": {event.name: cap for event, cap in zip(study.adverse_events, study.caps, strict=True)},
        "max_treated_share": study.max_treated_share,
        **cohort.account,
        "unsupported_rows": int((~population.supported).sum()),
        "policies": policies,
        "folds": study.folds,
        "repeats": len(fits[0].splits),
        "targeting": study.targeting,
        "grid": [
            {"policy": "recommended" if task == DECISION else "smooth", "beta": option.refit.path.beta, **asdict(cell)}
            for task, option in options.items()
            for cell in option.refit.path.cells
        ],
    }

    candidate = policy_of(cohort, study, fits[0], rule, smooth)
    policy = candidate
    if not delivers(rule.verdict, study):
        policy = replace(policy, threshold=NO_ONE)
    if not delivers(smooth.verdict, study):
        policy = replace(policy, smooth_score=MINUS_ONE)
    frontiers = tuple(frontier(option, ledger, study, selection.passed[task]) for task, option in options.items())
    return Result(summary, policy, evidence_of(fits, population, ledger, candidate, frontiers))


def refit_paths(
    cohort: Cohort, study: Study, fits: Sequence[Fit], selection: Selection, population: Population
) -> tuple[Training, dict[str, Refitted]]:
    """The refit follows the mean of all the folds' models, which is steadier than any one of them."""
    pooled = tuple(
        Nuisance(np.mean([n.mean for n in models], axis=0), np.mean([n.chance for n in models], axis=0))
        for models in zip(*(split.on_sample for fit in fits for split in fit.splits), strict=True)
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


def learned(winner: Winner | None, training: Training, population: Population, ledger: Ledger, study: Study) -> Learned:
    if winner is None:
        return Learned(verdict_of(None))
    row, levels = winner.refitted.refit, np.array([winner.level])
    weights, threshold = row.policy_at(winner.level)
    score = Score.of(training.atoms, weights)
    treat = row.chance(score(population.inputs) - threshold) * population.supported
    share = float(np.average(treat, weights=ledger.sampling.weight))
    means = winner.refitted.means(ledger, ledger_rows(study), levels)
    entry = policy_entry(means, study, share, winner.choice.gain_lower)
    entry |= {"beta": row.path.beta, "lambda": row.multiplier(winner.level)}
    return Learned(verdict_of(winner.choice), entry, score, threshold, row.path.beta)


def delivered_entries(
    name: str, withheld_name: str, policy: Learned, no_one: dict[str, Any], study: Study
) -> dict[str, dict[str, Any]]:
    if policy.entry is None:
        return {name: no_one}
    return {name: policy.entry} if delivers(policy.verdict, study) else {name: no_one, withheld_name: policy.entry}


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
    )


def frontier(option: Refitted, ledger: Ledger, study: Study, passed: Ints) -> Frontier:
    family = option.family
    levels = thinned(family.levels, SMOOTH_FRONTIER_POINTS if family.smooth else FRONTIER_POINTS)
    gain, *risks, share = family.means(ledger, ledger_rows(study), levels)
    return Frontier(
        smooth=family.smooth,
        beta=option.refit.path.beta,
        multiplier=np.array([option.refit.multiplier(level) for level in levels]),
        treated_share=share.estimate,
        gain=gain,
        added_risks=tuple(risks),
        passed=np.isin(levels, passed),
        agreement=1 - 2 * family.disagreement(levels),
    )


def evidence_of(
    fits: Sequence[Fit],
    population: Population,
    ledger: Ledger,
    candidate: SinglePolicy,
    frontiers: tuple[Frontier, ...],
) -> Evidence:
    fold, propensity = np.empty(len(population.inputs), dtype=np.int64), np.empty(len(population.inputs))
    for index, fit in enumerate(fits):
        first = fit.splits[0]
        fold[first.held_out], propensity[first.held_out] = index, first.propensity
    score = candidate.score(population.inputs)
    return Evidence(
        candidate=candidate,
        frontiers=frontiers,
        fold=fold,
        propensity=propensity,
        nuisances=tuple(held_out_nuisances(fits, 0)),
        scores=ledger.scores[:SHARE],
        supported=population.supported,
        recommend=population.supported & (score > candidate.threshold),
        score=score,
    )
