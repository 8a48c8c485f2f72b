"""From the folds' policies, which were tested, to the policy refitted on everyone, which is delivered."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.certify.candidates import Candidates
from primum.data.arrays import Floats, Ints
from primum.estimate.intervals import Means, ratio
from primum.estimate.quantities import GAIN, SHARE
from primum.estimate.scores import Chances, Effects, Scorer
from primum.search.applied import PatientGroup
from primum.search.path import Path


@dataclass(frozen=True)
class Refit:
    path: Path
    candidates: Candidates
    models: Scorer  # the pooled ones, on the search's sample
    sample: PatientGroup

    def evidence(self, levels: Floats, own: Chances, tested: Effects) -> tuple[Effects, Floats]:
        """The effects to put down to the refit, whose chances on the sample are `own`, and its predicted gain.

            refit = model(refit) + r · (held-out estimate − model(folds' policies))

        where r is the ratio of their treated shares. It stands only where it is worse than the held-out estimate,
        and the error grows with r but does not shrink.
        """
        by_fold = [self.sample.chances(path, levels) for path in self.candidates.members]
        folds = [sum(stage[1:], stage[0]) / len(stage) for stage in zip(*by_fold, strict=True)]
        predicted = {q: (self.models.expected(own, q), self.models.expected(folds, q)) for q in tested.means}
        breadth = ratio(*predicted[SHARE])
        moved: dict[int, Means] = {}
        for quantity, means in tested.means.items():
            of_refit, of_folds = predicted[quantity]
            growth = 1.0 if self.models.quantities[quantity].among_treated else breadth
            change = of_refit + growth * (means.estimate - of_folds) - means.estimate
            worse = np.minimum(change, 0) if quantity == GAIN else np.maximum(change, 0)
            moved[quantity] = means.widened(np.maximum(breadth, 1)).shifted(worse)
        return Effects(moved, tested.followers * np.minimum(breadth, 1)), predicted[GAIN][0]


def same_arm(chances: Chances, fixed: Sequence[Floats]) -> Ints:
    """For each policy, the arm of the fixed policy that it is, or else 0."""
    same = np.all([(own[:, None] == other).all(axis=(2, 3)) for own, other in zip(chances, fixed, strict=True)], axis=0)
    return np.asarray(np.where(same.any(axis=1), same.argmax(axis=1) + 1, 0))
