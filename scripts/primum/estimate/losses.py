"""Data that are lost for reasons which plainly have to do with the result, so that no weighting makes up for them."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import bdtr

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Cohort
from primum.design import one_thread
from primum.estimate.scores import own_arm
from primum.study.settings import Endpoint, Study
from primum.study.wording import counted, quote

COINCIDENCE, ITS_Z = 0.001, 3.3
FEWEST_KEPT = 0.8  # of the recorded events that a blank at random would leave
LARGEST_SHIFT = 0.5  # of a mean, in its standard errors


def hidden_event_faults(cohort: Cohort, study: Study, endpoint: Endpoint, parts: Floats) -> Iterator[str]:
    """An "any of" is blank where one of its columns is, which hides events if a form stops after the first."""
    complete = ~np.isnan(parts.max(axis=0))
    for name, part in zip(endpoint.columns, parts, strict=True):
        events, others = part == 1, part == 0
        # The plain rate spares most studies the model.
        if not (events.any() and others.any() and _too_few(complete[events], complete[others].mean())):
            continue
        if _too_few(complete[events], _chance_complete(cohort, study, complete, others)[events].mean()):
            yield (
                f"{quote(endpoint.name)} would lose {(events & ~complete).sum():,} of the {events.sum():,} events in "
                f"{quote(name)}, because another of its columns is blank there far more often than in like patients. "
                "Fill those blanks, or combine the columns into one."
            )


def _too_few(kept: Bools, chance: float) -> bool:
    return bool(kept.mean() < FEWEST_KEPT * chance and bdtr(int(kept.sum()), len(kept), chance) < COINCIDENCE)


def _chance_complete(cohort: Cohort, study: Study, complete: Bools, train: Bools) -> Floats:
    from primum.estimate.propensity import fit_observed

    *earlier, last = cohort.decisions
    x = np.column_stack([*(d.x for d in cohort.decisions), last.randomised, *(d.treated for d in earlier)])
    with one_thread():
        chances = fit_observed(x, last.treated, np.where(complete, 0, np.nan), train, cohort.sampling, study)
    return np.minimum(own_arm(chances, last.treated), 1)


def dropout_faults(study: Study, lost: Bools, first: Floats, endpoints: Mapping[str, Floats]) -> Iterator[str]:
    """Of those randomised again, the `lost` have no second treatment. Leaving them out must not undo randomisation."""
    before, after = (stage.treatment.column for stage in study.stages)
    apart = [before] if _differ(lost, first) else []
    for name, values in endpoints.items():
        in_arms = ((first == arm) & ~np.isnan(values) for arm in (0, 1))
        apart += [name] * any(_differ(lost[rows], values[rows]) for rows in in_arms)
    if apart:
        yield (
            f"Column {quote(after)} is blank for {counted(int(lost.sum()), 'patient')} randomised again, who differ "
            f"from the rest in {quote(apart[0])}, so leaving them out would bias the result. Give the treatment that "
            "they were assigned or, if they left before that, mark them as not `randomised`."
        )


def _differ(lost: Bools, values: Floats) -> bool:
    """Beyond chance, and by enough to move the mean."""
    if not 0 < lost.sum() < len(lost) or np.ptp(values) == 0:
        return False
    z = abs(np.corrcoef(lost, values)[0, 1]) * np.sqrt(len(lost))
    return bool(z > max(ITS_Z, LARGEST_SHIFT / np.sqrt(lost.mean())))
