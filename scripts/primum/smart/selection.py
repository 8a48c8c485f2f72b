"""Judging each fold's rules on the patients whom they have not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from primum.arrays import Floats
from primum.certify import Choice, choose, count_passed
from primum.intervals import Means, covariance_of, mean_of
from primum.scores import worst_surprise
from primum.smart.model import held_out
from primum.smart.path import has_limits
from primum.smart.problem import Rules
from primum.smart.trial import RuleInputs, Trial
from primum.smart.values import Evaluator, Regime
from primum.study import Study

MOST_EXTRA_SHARE = 0.03
# The folds' covariance, as a multiple of the variance that chance in the rule gives the scores. Both leave a margin
# over what simulations show. Only an endpoint's own noise counts, and a harm shapes a rule less than the outcome does.
GAIN_COVARIANCE, HARM_COVARIANCE = 1.5, 0.5


@dataclass(frozen=True)
class Selection:
    candidates: tuple[tuple[Rules, ...], ...]  # safest first; each has one rule for each fold
    effects: tuple[Means, ...]  # of each candidate: the gain, each added risk and the share treated
    passed: int
    choice: Choice | None


@dataclass(frozen=True)
class Scores:
    """Patients by quantities, and the variance that the mean of each has beyond that of independent scores."""

    values: Floats
    instability: Floats

    def means(self, trial: Trial) -> Means:
        means = mean_of(self.values, trial.sampling)
        return replace(means, variance=means.variance + self.instability)


def held_out_scores(trial: Trial, score: Callable[[Regime], Floats], regimes: Sequence[Regime]) -> Scores:
    """Score each patient under the regime of that patient's fold. A fixed regime is given once.

    Each fold's rule is shaped by the other folds' outcomes, so the folds' errors covary, by about the variance
    that chance in the rule gives the scores. Fold rules share most of their data, and so differ in
    1/√(K − 1) as many decisions as the rules of separate trials would.
    """
    by_fold = [score(regime) for regime in regimes]
    if len(by_fold) == 1:
        return Scores(by_fold[0], np.zeros(by_fold[0].shape[1]))
    centre = np.mean(by_fold, axis=0)
    spread = np.sum([mean_of(values - centre, trial.sampling).variance for values in by_fold], axis=0)
    return Scores(held_out(by_fold, trial.fold), GAIN_COVARIANCE * spread / np.sqrt(len(by_fold) - 1))


def effects_of(evaluator: Evaluator, scores: Scores, *, treats_someone: bool = False) -> Means:
    """The means of `augmented_ipw_gain`, allowing for events or extreme outcomes that happened not to occur.

    `treats_someone` is for a rule that may treat future patients, though it treats none of these.
    """
    trial, model = evaluator.trial, evaluator.model
    # One such patient counts most on the path through the design that the fewest took.
    weight = trial.sampling.weight * model.inverse1 * model.inverse2
    by_path = np.bincount(trial.sequence, weight**2, 6) / (np.bincount(trial.sequence, weight, 6) + 1e-300)
    untreated, treated = by_path[:2].max() / len(weight), by_path[2:].max() / len(weight)
    residual = np.where(
        np.isnan(trial.endpoints[:, 0]), 0, trial.endpoints[:, 0] - model.y[:, 0] + model.residual[:, 0]
    )
    step = np.full(model.y.shape[1], treated)
    step[0], step[-1] = worst_surprise(residual, 1 / np.array([[untreated, treated]]))[0], 0
    own_noise = np.append(1, np.full(len(step) - 1, HARM_COVARIANCE / GAIN_COVARIANCE))
    means = replace(scores, instability=own_noise * scores.instability).means(trial)
    return means.with_unseen_events(step * (treats_someone or scores.values[:, -1].any()))


def distinct_candidates(paths: Sequence[Sequence[Rules]]) -> list[tuple[Rules, ...]]:
    """The folds' rules lined up by load, without repeats or those that treat no one in any fold."""
    candidates = {}
    for by_fold in zip(*paths, strict=True):
        if any(rules.treats_anyone for rules in by_fold):
            candidates[np.concatenate([np.append(rules.first, rules.second) for rules in by_fold]).tobytes()] = by_fold
    return list(candidates.values()) or [tuple(path[-1] for path in paths)]


def select_rules(
    evaluator: Evaluator, inputs: Sequence[RuleInputs], paths: Sequence[Sequence[Rules]], study: Study
) -> Selection:
    trial, candidates = evaluator.trial, distinct_candidates(paths)
    gains, effects = [], []
    for by_fold in candidates:
        scores = held_out_scores(trial, evaluator.augmented_ipw_gain, [rules.regime(inputs) for rules in by_fold])
        gains.append(scores.values[:, 0].copy())
        effects.append(effects_of(evaluator, scores, treats_someone=any(rules.treats_anyone for rules in by_fold)))
    within = np.array([(means.upper(study.confidence)[1:] <= study.limits).all() for means in effects])
    passed = count_passed(within) if has_limits(study) else 1
    if passed == 0:
        return Selection(tuple(candidates), tuple(effects), 0, None)
    gain = Means.joined([means[:1] for means in effects[:passed]])
    covariance = covariance_of(np.column_stack(gains[:passed]), trial.sampling)
    return Selection(tuple(candidates), tuple(effects), passed, choose(gain, covariance, study.confidence))


def room_for_refit(selection: Selection, index: int, study: Study) -> Floats:
    """How much more predicted harm the refit may have: what the bound left unused, up to half a standard error."""
    effects = selection.effects[index]
    unused = np.array(study.limits) - effects.upper(study.confidence)[1:]
    room = np.where(np.isfinite(unused), np.minimum(unused, effects.se[1:] / 2), np.inf)
    if selection.passed < len(selection.effects):  # the harm model may be wrong, so the share is held too
        room[-1] = min(room[-1], MOST_EXTRA_SHARE)
    return room


def carried_to_refit(selection: Selection, drift: Floats) -> Selection:
    """Move the chosen candidate's estimates against the refit, wherever the models say that it does worse."""
    if (choice := selection.choice) is None:
        return selection
    shift = np.append(min(drift[0], 0), np.maximum(drift[1:], 0))
    effects = list(selection.effects)
    effects[choice.index] = effects[choice.index].shifted(shift)
    return replace(
        selection, effects=tuple(effects), choice=replace(choice, gain_lower=choice.gain_lower + float(shift[0]))
    )
