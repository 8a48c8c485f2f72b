"""What the searches maximise: the poster's equation (3), for any number of stages.

Backwards from V = 0, with g the priced effects, m the continuation and f the chance of the arm:

    W_k(a) = g_k(a) + m_k(a) + t · 1{A_k = a} / f_k · (V_{k+1} − m_k(a)),      V_k = g_k(π_k) + m_k(π_k)

V leaves the weighted residual out, whose noise would otherwise multiply from stage to stage.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Floats
from primum.estimate.noise import follows
from primum.policies.rule import one_hot
from primum.search.assisted.linear import LinearRules
from primum.search.training import Training

# The weighted residual mends a wrong m and adds noise. It counts half (t = 1/2) at this many patients.
NOISY_ROWS = 2000
# Ever fewer patients follow the earlier rules, so all patients together count as this many more for each coefficient.
STAND_INS = 5

Slopes = list[Floats]  # a linear rule for each stage


@dataclass(frozen=True)
class Objective:
    training: Training
    rules: Sequence[LinearRules]
    effects: Sequence[Floats]  # g: by stage, arms by patients

    def worth(self, k: int, later: Floats | None) -> tuple[Floats, Floats]:
        """g_k + m_k, and W_k, given V_{k+1}."""
        if later is None:
            return self.effects[k], self.effects[k]
        expected, patients = self.training.scorer.continuations[k].expect(later), later.shape[-1]
        correction = self.training.stages[k].inverse * (later[..., None, :] - expected)
        predicted = self.effects[k] + expected
        return predicted, predicted + patients / (patients + NOISY_ROWS) * correction

    def worth_before(self, k: int, slopes: Slopes) -> Floats:
        """W_k, under these rules at the later stages."""
        later = None
        for index in range(len(slopes) - 1, k, -1):
            later = self.rules[index].collect(slopes[index], self.worth(index, later)[0])
        return self.worth(k, later)[1]

    def value(self, slopes: Slopes) -> Floats:
        """Of one policy, or of each of several."""
        return self.rules[0].collect(slopes[0], self.worth_before(0, slopes)) @ self.training.mass

    def mass_at(self, k: int, slopes: Slopes) -> Floats:
        """Each patient's weight at stage k: Π 1{A = π} / f over the stages before."""
        earlier = zip(self.rules[:k], slopes, strict=False)
        chances = [one_hot(rules.arms(rule), rules.stage.arms)[None] for rules, rule in earlier]
        mass = self.training.mass
        return np.asarray(
            mass * (follows(self.training.stages[:k], chances)[0] + STAND_INS * slopes[k].size / len(mass))
        )
