"""What passed, what was chosen, and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from primum.certify.choose import Choice, choose, joint_confidences
from primum.certify.finalists import Candidate, finalists_of, fixed_candidates, path_candidates
from primum.certify.refit import Refit
from primum.certify.walk import EVERYONE, Tested, within_limits
from primum.estimate.intervals import Means
from primum.estimate.quantities import GAIN
from primum.estimate.scores import Scorer
from primum.search.path import Path
from primum.study.settings import Study

Verdict = Literal["certified", "no_demonstrated_benefit", "nothing_certifiable"]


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
    path, boldest = path_candidates(refits, walked, fixed, study)
    stopped_by = walked[-1] if walked[-1].failed else None
    if boldest is not None and passed_all_learned(stopped_by, path[-1], refits[0]):
        fixed = retested(fixed, study)

    finalists = finalists_of(fixed, path, boldest)
    choice = choice_among(finalists, boldest, study.confidence, arms=len(fixed) or 1)

    promising = any(candidate.predicted > 0 for candidate in path)
    too_thin = promising and all(test.thin for test in walked)
    verdict = verdict_of(choice, too_thin=too_thin, held_back=promising and stopped_by is not None)
    if verdict == "nothing_certifiable":
        choice = None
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


def passed_all_learned(stopped_by: Tested | None, last: Candidate, refit: Refit) -> bool:
    """The walk never failed, or failed only at a last candidate that is a fixed policy."""
    return stopped_by is None or (last.arm > 0 and stopped_by.level == refit.candidates.levels[-1])


def retested(fixed: Sequence[Candidate], study: Study) -> list[Candidate]:
    """A walk that passed every learned candidate hands its error rate back to the fixed policies still in doubt."""
    in_doubt = sum(not candidate.passed for candidate in fixed)
    confidence = 1 - (1 - study.confidence) / max(in_doubt, 1)
    return [replace(c, passed=c.passed or within_limits(c.effects, study, confidence).item()) for c in fixed]


def choice_among(
    finalists: Sequence[Candidate], boldest: Candidate | None, confidence: float, arms: int
) -> Choice | None:
    """Bound the gains of all the finalists at once, and choose. `arms` counts those beside the control."""
    if not finalists:
        return None
    gain = Means.joined([c.effects[GAIN] for c in finalists])
    errors = np.array([c.errors for c in finalists], dtype=float)
    covariance = errors @ errors.T
    is_fixed = np.array([c.arm > 0 for c in finalists])
    is_boldest = np.array([boldest is not None and c.is_same_policy(boldest) for c in finalists])
    if arms > 1:  # these patients picked which arm the refit gives, so it gets no more of the error rate than the rest
        is_boldest &= ~is_fixed
    lower = gain.lower(joint_confidences(covariance, is_fixed, is_boldest, confidence, arms))
    return choose(gain, covariance, lower, np.array([c.predicted for c in finalists]), is_fixed)


def verdict_of(choice: Choice | None, *, too_thin: bool, held_back: bool) -> Verdict:
    """`held_back`: the models predict a gain somewhere on the path, and a limit stopped the walk."""
    if choice is not None and choice.gain_lower > 0:
        return "certified"
    if too_thin or (choice is None and held_back):
        return "nothing_certifiable"
    return "no_demonstrated_benefit"
