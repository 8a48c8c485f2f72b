"""Test the limits: on each policy that gives everyone one arm, and along a path from its safest candidate.

A candidate that breaks a limit is reached only if the first such candidate passed its test. So tests in a fixed order
need no correction for their number, nor for the number of limits, since every limit must pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.certify.candidates import Candidates
from primum.data.arrays import Bools, Floats
from primum.estimate.scores import Chances, Effects, Scorer
from primum.study.settings import Study

EVERYONE = "everyone"
HOPELESS = 1.5  # standard errors past a limit
STRIDE = 8
STRIDE_CONFIDENCE = 0.999


@dataclass(frozen=True, kw_only=True)
class Tested:
    """One candidate's test. The tuples have a place for each limit."""

    task: str  # the path's name, or EVERYONE
    level: float  # or the arm that everyone gets
    confidence: float
    estimate: tuple[float, ...]
    upper: tuple[float, ...]
    thin: bool  # too few patients followed it for any bound
    passed: bool

    @property
    def failed(self) -> bool:
        """A thin candidate is passed over, not failed: whether it is thin does not depend on the held-out outcomes."""
        return not (self.passed or self.thin)


def limited(study: Study) -> list[int]:
    """The quantities that have a limit."""
    return list(range(1, 1 + len(study.limits)))


def uppers(effects: Effects, study: Study, confidence: float) -> Floats:
    """Candidates by limits."""
    bounds = [effects[quantity].upper(confidence) for quantity in limited(study)]
    return np.reshape(bounds, (len(bounds), len(effects.thin))).T


def within_limits(effects: Effects, study: Study, confidence: float) -> Bools:
    return np.asarray((uppers(effects, study, confidence) <= study.limits).all(axis=1) & ~effects.thin)


def tests_of(task: str, levels: Floats, effects: Effects, study: Study, confidence: float) -> list[Tested]:
    bounds, passed = uppers(effects, study, confidence), within_limits(effects, study, confidence)
    return [
        Tested(
            task=task,
            level=float(level),
            confidence=confidence,
            estimate=tuple(float(effects[quantity].estimate[index]) for quantity in limited(study)),
            upper=tuple(bounds[index].tolist()),
            thin=bool(effects.thin[index]),
            passed=bool(passed[index]),
        )
        for index, level in enumerate(levels)
    ]


def fixed_chances(scorer: Scorer) -> Chances:
    """For each arm but the control, the policy that gives it wherever it is open, at every stage that has it."""
    arms = range(1, max(stage.arms for stage in scorer.stages))
    by_arm = [scorer.chances_of([arm if arm < stage.arms else 0 for stage in scorer.stages]) for arm in arms]
    return [np.concatenate(chances) for chances in zip(*by_arm, strict=True)]


def check_fixed(scorer: Scorer, study: Study) -> tuple[list[Tested], float]:
    """The fixed policies share half the error rate. Returns their tests, and the confidence that the walk needs.

    One that passes hands its share on to the walk, as in Holm's procedure, and so does one with no hope of passing.
    """
    effects = scorer.effects(fixed_chances(scorer), limited(study))
    arms = np.arange(1, 1 + len(effects.thin))
    share = (1 - study.confidence) / (2 * len(arms))
    tests = tests_of(EVERYONE, arms.astype(float), effects, study, 1 - share)
    undecided = ~within_limits(effects, study, 1 - share) & ~effects.thin
    for quantity, limit in zip(limited(study), study.limits, strict=True):
        means = effects[quantity]
        excess = np.maximum(means.estimate - limit, 0)
        variance_at_limit = np.maximum(means.variance - means.rise * excess, means.variance / 4)
        undecided &= excess <= HOPELESS * np.sqrt(variance_at_limit)
    return tests, study.confidence + share * int(undecided.sum())


def walk(task: str, paths: Sequence[Candidates], study: Study, confidence: float) -> list[Tested]:
    """A level must pass on every one of the paths, so that any of them may then be chosen.

    While candidates pass by a wide margin, the walk strides over those between them.
    """
    levels = np.unique(np.concatenate([candidates.levels for candidates in paths]))
    strides = until_failure(task, paths, levels[STRIDE:-1:STRIDE], study, max(STRIDE_CONFIDENCE, confidence))
    strides = [test for test in strides if test.passed]
    rest = levels[levels > strides[-1].level] if strides else levels
    return strides + until_failure(task, paths, rest, study, confidence)


def until_failure(
    task: str, paths: Sequence[Candidates], levels: Floats, study: Study, confidence: float
) -> list[Tested]:
    """Each level's worst test among the paths, up to and with the first that fails."""
    done: list[Tested] = []
    for block in paths[0].blocks(levels):
        for start in range(0, len(block), STRIDE):
            step = block[start : start + STRIDE]
            effects = [candidates.effects(step, candidates.held_out(step), limited(study)) for candidates in paths]
            for tests in zip(*(tests_of(task, step, found, study, confidence) for found in effects), strict=True):
                done.append(min(tests, key=lambda test: (test.passed, test.thin)))
                if done[-1].failed:
                    return done
    return done
