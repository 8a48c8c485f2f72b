"""The few policies among which the choice is made, each with its estimates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from primum.certify.candidates import thinned
from primum.certify.refit import Refit, same_arm
from primum.certify.walk import Tested, fixed_chances, within_limits
from primum.data.arrays import Floats
from primum.estimate.intervals import unit_errors
from primum.estimate.quantities import GAIN
from primum.estimate.scores import Chances, Effects, Scorer
from primum.study.settings import Study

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

    def is_same_policy(self, other: "Candidate") -> bool:
        """A path may reach a fixed policy, which then stands both on the path and among the fixed."""
        return self is other or self.arm == other.arm > 0


def finalists_of(fixed: Sequence[Candidate], path: Sequence[Candidate], boldest: Candidate | None) -> list[Candidate]:
    """Each policy that passed, once. Of the fixed policies that passed only on the path, just the boldest counts."""
    finalists = [c for c in fixed if c.passed] + [c for c in path if c.passed and not c.arm]
    if boldest is not None and boldest.arm and not any(map(boldest.is_same_policy, finalists)):
        finalists.append(boldest)
    return finalists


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


def path_candidates(
    refits: Sequence[Refit], walked: Sequence[Tested], fixed: Sequence[Candidate], study: Study
) -> tuple[list[Candidate], Candidate | None]:
    """A spread of each refit's candidates and, where there is only one refit, the boldest of them that passes.

    A path that is alone gets a wide spread, which goes on past the limits to show the trade-off.
    """
    alone, confidence = len(refits) == 1, min(test.confidence for test in walked)
    reached = max((test.level for test in walked if test.passed), default=-np.inf)
    spread, boldest = list[Candidate](), None
    for refit in refits:
        levels = refit.candidates.levels
        boldest = boldest_passing(refit, levels[levels <= reached], fixed, study, confidence)
        top = boldest.level if boldest else -np.inf
        safer = thinned(levels[levels <= top], FINALISTS if alone else 2)[:-1]
        bolder = thinned(levels[levels > top], FINALISTS // 2 if alone else int(boldest is None))
        others = candidates_at(refit, np.append(safer, bolder), fixed, study, confidence)
        spread += others[: len(safer)]
        spread += [boldest] if boldest else []
        spread += [replace(c, passed=False, errors=np.empty(0)) for c in others[len(safer) :]]
    return spread, boldest if alone else None


def boldest_passing(
    refit: Refit, levels: Floats, fixed: Sequence[Candidate], study: Study, confidence: float
) -> Candidate | None:
    """The refit may fail where the folds' policies passed, so step back from the last level in ever larger batches."""
    count = 2
    while len(levels):
        if passing := [c for c in candidates_at(refit, levels[-count:], fixed, study, confidence) if c.passed]:
            return passing[-1]
        levels, count = levels[:-count], 2 * count
    return None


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
                learned = Candidate(
                    refit=refit,
                    level=level,
                    effects=effects.take([i]),
                    errors=errors[i].astype(np.float32),
                    predicted=predicted[i],
                    passed=bool(passed[i]),
                )
                found.append(learned)
    return found
