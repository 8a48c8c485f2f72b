"""What passed, what was chosen, and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from primum.certify.candidates import thinned
from primum.certify.choose import choose, joint_confidences
from primum.certify.refit import Refit, same_arm
from primum.certify.walk import EVERYONE, STRIDE, Tested, fixed_chances, within_limits
from primum.data.arrays import Floats
from primum.estimate.intervals import Means, unit_errors
from primum.estimate.quantities import GAIN
from primum.estimate.scores import Chances, Effects, Scorer
from primum.search.path import Path
from primum.study.settings import Study

Verdict = Literal["certified", "no_demonstrated_benefit", "nothing_certifiable"]

FINALISTS = 16


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A refit at one level, or else the policy that gives everyone one arm."""

    refit: Refit | None = None
    level: float = 0.0
    arm: int = 0
    effects: Effects  # of this one policy
    errors: Floats  # what each independent unit adds to the error of its gain
    predicted: float  # its gain, by the models
    passed: bool


@dataclass(frozen=True, kw_only=True)
class Certificate:
    verdict: Verdict
    chosen: Candidate | None
    gain_lower: float  # of the chosen, allowing for the choice
    path: tuple[Candidate, ...]  # a spread of each path's candidates, whether or not they passed
    fixed: tuple[Candidate, ...]
    refits: tuple[Path, ...]
    stopped_by: Tested | None  # the test that ended the walk
    too_thin: bool  # there was a rule, but too few patients followed it for any bound


def certify(refits: Sequence[Refit], tested: Sequence[Tested], scorer: Scorer, study: Study) -> Certificate:
    """`tested` holds the walk along these refits' paths, and the fixed policies' tests if they may be chosen."""
    walked = [test for test in tested if test.task != EVERYONE]
    fixed = fixed_candidates(scorer, refits[0].models, [test for test in tested if test.task == EVERYONE])
    path, boldest = [], []
    for refit in refits:
        shown, top = along(refit, walked, fixed, study, max(FINALISTS // len(refits), 2))
        path += shown
        boldest += top if len(refits) == 1 else []
    finalists = [*(c for c in fixed if c.passed), *(c for c in path if c.passed and not c.arm)]
    finalists += [top for top in boldest if not any(c.arm == top.arm for c in finalists) and top.arm]

    choice = None
    if finalists:
        gain, errors = Means.joined([c.effects[GAIN] for c in finalists]), np.array([c.errors for c in finalists])
        covariance, is_fixed = errors @ errors.T, np.array([c.arm > 0 for c in finalists])
        is_boldest = np.array([any(c is top or c.arm == top.arm > 0 for top in boldest) for c in finalists])
        lower = gain.lower(joint_confidences(covariance, is_fixed, is_boldest, study.confidence, len(fixed) or 1))
        choice = choose(gain, covariance, lower, np.array([c.predicted for c in finalists]), is_fixed)

    stopped_by = walked[-1] if not (walked[-1].passed or walked[-1].thin) else None
    too_thin = all(test.thin for test in walked) and any(c.predicted > 0 for c in path)
    verdict: Verdict = "no_demonstrated_benefit"
    if choice is not None and choice.gain_lower > 0:
        verdict = "certified"
    elif not finalists and (stopped_by or too_thin) and any(c.predicted > 0 for c in path):
        verdict = "nothing_certifiable"
    return Certificate(
        verdict=verdict,
        chosen=None if choice is None else finalists[choice.index],
        gain_lower=0.0 if choice is None else choice.gain_lower,
        path=tuple(path),
        fixed=tuple(fixed),
        refits=tuple(refit.path for refit in refits),
        stopped_by=stopped_by,
        too_thin=too_thin and verdict != "certified",
    )


def gain_errors(scorer: Scorer, chances: Chances) -> Floats:
    return unit_errors(scorer.scores(chances, GAIN), scorer.sampling)[1]


def fixed_candidates(scorer: Scorer, models: Scorer, tests: Sequence[Tested]) -> list[Candidate]:
    """They were not learned, so they are judged on every patient, with no allowance for folds."""
    if not tests:
        return []
    chances = fixed_chances(scorer)
    effects, errors = scorer.effects(chances), gain_errors(scorer, chances)
    predicted = models.expected(fixed_chances(models), GAIN)
    return [
        Candidate(arm=i + 1, effects=effects.take([i]), errors=errors[i], predicted=predicted[i], passed=test.passed)
        for i, test in enumerate(tests)
    ]


def along(
    refit: Refit, walked: Sequence[Tested], fixed: Sequence[Candidate], study: Study, count: int
) -> tuple[list[Candidate], list[Candidate]]:
    """A spread of the refit's candidates, and the boldest of them that passes, if any does."""
    levels, confidence = refit.candidates.levels, walked[-1].confidence
    reached = max((test.level for test in walked if test.passed), default=-np.inf)
    passed = levels[levels <= reached]
    top: list[Candidate] = []
    for stop in range(len(passed), 0, -STRIDE // 2):
        nearby = passed[max(stop - STRIDE // 2, 0) : stop]
        if top := [c for c in candidates_at(refit, nearby, fixed, study, confidence) if c.passed][-1:]:
            break
    reached = top[0].level if top else -np.inf
    safer, bolder = levels[levels < reached], levels[levels > reached]
    spread, beyond = thinned(safer, count)[:-1], thinned(bolder, count // 2)
    shown = [*candidates_at(refit, spread, fixed, study, confidence), *top]
    return shown + [replace(c, passed=False) for c in candidates_at(refit, beyond, fixed, study, confidence)], top


def candidates_at(
    refit: Refit, levels: Floats, fixed: Sequence[Candidate], study: Study, confidence: float
) -> list[Candidate]:
    """One policy has one set of estimates: a refit that gives everyone one arm takes those of that fixed policy."""
    found = []
    for block in refit.candidates.blocks(levels):
        chances = refit.candidates.held_out(block)
        effects, predicted = refit.evidence(block, refit.candidates.effects(block, chances))
        errors = gain_errors(refit.candidates.scorer, chances)
        arms = same_arm(refit.chances(block), fixed_chances(refit.models)) * bool(fixed)
        for i, level in enumerate(block):
            learned = Candidate(
                refit=refit, effects=effects.take([i]), errors=errors[i], predicted=predicted[i], passed=False
            )
            candidate = fixed[arms[i] - 1] if arms[i] else learned
            found.append(
                replace(candidate, level=level, passed=within_limits(candidate.effects, study, confidence).item())
            )
    return found
