"""What a study returns."""

from dataclasses import dataclass
from typing import Any

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cohort import Cohort
from primum.estimate.endpoint import Endpoint
from primum.estimate.quantities import quantities_of
from primum.estimate.scores import Scorer
from primum.estimate.stage import Stage
from primum.policies.policy import Policy
from primum.study.settings import Study


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What the report needs beyond the summary. Every array has each patient on its last axis: show only aggregates."""

    candidate: Policy  # with the learned rules in force, even where the delivered policy withholds them
    stages: tuple[Stage, ...]  # cross-fitted, as are the endpoints
    endpoints: tuple[Endpoint, ...]
    recommended: tuple[Ints, ...]  # by stage, the candidate's arm
    supported: Bools
    followed: Floats  # Π π(A)/g under the rules that were tested; zero for patients who shaped a tree

    def scorer(self, cohort: Cohort, study: Study) -> Scorer:
        return Scorer(
            self.stages, quantities_of(cohort, study, self.stages, self.endpoints, slice(None)), cohort.sampling
        )


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    policy: Policy
    evidence: Evidence
