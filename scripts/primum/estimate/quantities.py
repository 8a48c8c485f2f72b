"""What is estimated of every policy: the gain, then what each limit limits, and last the share treated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from primum.data.arrays import Bools, Ints
from primum.data.cohort import Cohort, Measurement
from primum.estimate.endpoint import Endpoint
from primum.estimate.stage import Stage
from primum.study.settings import AMONG_TREATED, EndpointSettings, Study

GAIN, SHARE = 0, -1


@dataclass(frozen=True)
class Quantity:
    """An endpoint's mean under a policy, less its mean under the control."""

    endpoint: Endpoint
    span: tuple[float, float] | None = None  # the two values of a yes/no endpoint
    among: Bools | None = None  # the patients whom the mean is over
    among_treated: bool = False

    def take(self, rows: Bools | Ints) -> "Quantity":
        return replace(self, endpoint=self.endpoint.take(rows), among=None if self.among is None else self.among[rows])


def quantities_of(
    cohort: Cohort, study: Study, stages: Sequence[Stage], endpoints: Sequence[Endpoint], rows: Ints | slice
) -> tuple[Quantity, ...]:
    """`stages` and `endpoints` are those of these `rows` of the cohort."""
    measured = []
    for endpoint, settings, measurement in zip(endpoints, study.endpoints, cohort.measurements, strict=True):
        span = span_of(measurement, settings, study.sign if settings is study.outcome else 1)
        among = None if measurement.among is None else measurement.among[rows]
        measured.append(Quantity(endpoint, span, among, settings.among == AMONG_TREATED))
    shares = [ever_given(stages, study, arm) for arm in (*(budget.arm for budget in study.budgets), None)]
    return (*measured, *map(Quantity, shares))


def span_of(measurement: Measurement, settings: EndpointSettings, sign: int) -> tuple[float, float] | None:
    if measurement.kind == "yes_no" or (measurement.kind == "time" and settings.measure == "risk"):
        return (0.0, 1.0) if sign > 0 else (-1.0, 0.0)
    return None


def ever_given(stages: Sequence[Stage], study: Study, arm: str | None) -> Endpoint:
    """Getting this arm (or any but the control) at any stage. Its effects are known, so a budget is one more cap."""
    before, means = np.zeros(len(stages[0].arm), dtype=bool), []
    for stage, settings in zip(stages, study.stages, strict=True):
        counts = np.array([False, *(arm in (None, name) for name in settings.treatment.names[1:])])
        means.append((before | counts[:, None]).astype(float))
        before = before | counts[stage.arm]
    return Endpoint(values=before.astype(float), means=tuple(means), seen=np.broadcast_to(1.0, means[-1].shape))
