"""What passed, what was chosen, and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from primum.certify.candidates import thinned
from primum.certify.choose import choose, joint_confidences
from primum.certify.refit import Refit, same_arm
from primum.certify.walk import EVERYONE, Tested, fixed_chances, within_limits
from primum.data.arrays import Floats
from primum.estimate.intervals import Means, unit_errors
from primum.estimate.quantities import GAIN
from primum.estimate.scores import Chances, Effects, Scorer
from primum.search.path import Path
from primum.study.settings import Study

Verdict = Literal["certified", "no_demonstrated_benefit", "nothing_certifiable"]

FINALISTS = 12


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
        shown, top = along(refit, walked, fixed, study, alone=len(refits) == 1)
        path += shown
        boldest += top if len(refits) == 1 else []
    stopped_by = walked[-1] if not (walked[-1].passed or walked[-1].thin) else None
    # A walk that passed every learned candidate hands its error rate back to the fixed policies still in doubt.
    if boldest and (stopped_by is None or (path[-1].arm and stopped_by.level == refits[0].candidates.levels[-1])):
        confidence = 1 - (1 - study.confidence) / max(sum(not c.passed for c in fixed), 1)
        fixed = [replace(c, passed=c.passed or within_limits(c.effects, study, confidence).item()) for c in fixed]
    finalists = [*(c for c in fixed if c.passed), *(c for c in path if c.passed and not c.arm)]
    finalists += [top for top in boldest if not any(c.arm == top.arm for c in finalists) and top.arm]

    choice = None
    if finalists:
        gain, errors = (
            Means.joined([c.effects[GAIN] for c in finalists]),
            np.array([c.errors for c in finalists], dtype=float),
        )
        covariance, is_fixed = errors @ errors.T, np.array([c.arm > 0 for c in finalists])
        is_boldest = np.array([any(c is top or c.arm == top.arm > 0 for top in boldest) for c in finalists])
        lower = gain.lower(joint_confidences(covariance, is_fixed, is_boldest, study.confidence, len(fixed) or 1))
        choice = choose(gain, covariance, lower, np.array([c.predicted for c in finalists]), is_fixed)

    too_thin = all(test.thin for test in walked) and any(c.predicted > 0 for c in path)
    verdict: Verdict = "no_demonstrated_benefit"
    if choice is not None and choice.gain_lower > 0:
        verdict = "certified"
    elif too_thin or (choice is None and stopped_by and any(c.predicted > 0 for c in path)):
        verdict, choice = "nothing_certifiable", None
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
    refit: Refit, walked: Sequence[Tested], fixed: Sequence[Candidate], study: Study, *, alone: bool
) -> tuple[list[Candidate], list[Candidate]]:
    """A spread of the refit's candidates, and the boldest of them that passes, if any does.

    A path that is `alone` gets a wide spread, which goes on past the limits to show the trade-off.
    """
    levels, confidence = refit.candidates.levels, min(test.confidence for test in walked)
    reached = max((test.level for test in walked if test.passed), default=-np.inf)
    passed, top, count = levels[levels <= reached], list[Candidate](), 2
    while len(passed) and not top:
        top = [c for c in candidates_at(refit, passed[-count:], fixed, study, confidence) if c.passed][-1:]
        passed, count = passed[:-count], 2 * count
    reached = top[0].level if top else -np.inf
    safer = thinned(levels[levels <= reached], FINALISTS if alone else 2)[:-1]
    bolder = thinned(levels[levels > reached], FINALISTS // 2 if alone else int(not top))
    others = candidates_at(refit, np.append(safer, bolder), fixed, study, confidence)
    return [
        *others[: len(safer)],
        *top,
        *(replace(c, passed=False, errors=np.empty(0)) for c in others[len(safer) :]),
    ], top


def candidates_at(
    refit: Refit, levels: Floats, fixed: Sequence[Candidate], study: Study, confidence: float
) -> list[Candidate]:
    """One policy has one set of estimates: a refit that gives everyone one arm takes those of that fixed policy."""
    found = []
    for block in refit.candidates.blocks(levels):
        chances, own = refit.candidates.held_out(block), refit.sample.chances(refit.path, block)
        effects, predicted = refit.evidence(block, own, refit.candidates.effects(block, chances))
        errors, passed = gain_errors(refit.candidates.scorer, chances), within_limits(effects, study, confidence)
        arms = same_arm(own, fixed_chances(refit.models)) if fixed else np.zeros(len(block), dtype=np.int64)
        for i, (level, arm) in enumerate(zip(block, arms, strict=True)):
            if arm:
                same = fixed[arm - 1]
                found.append(replace(same, level=level, passed=within_limits(same.effects, study, confidence).item()))
            else:
                learned = {
                    "effects": effects.take([i]),
                    "errors": errors[i].astype(np.float32),
                    "predicted": predicted[i],
                }
                found.append(Candidate(refit=refit, level=level, passed=bool(passed[i]), **learned))
    return found
