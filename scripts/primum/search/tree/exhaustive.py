"""The best small tree for given rewards."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.encoding import Feature
from primum.policies.tree import Fork, Node

Question = tuple[Feature, float]  # is the feature above the threshold?


@dataclass(frozen=True)
class TreeSearch:
    """Exhaustive search over a list of questions. One Gram matrix an arm holds the rewards of all trees of depth 2."""

    questions: Sequence[Question]
    answers: Bools  # questions by patients
    rewards: Floats  # arms by patients
    toll: float  # what each question must earn

    def best(self, depth: int) -> tuple[float, Node]:
        """The tree that collects the greatest sum of rewards, and that sum less tolls."""
        totals = self.rewards.sum(axis=1)
        leaf = float(totals.max()), int(totals.argmax())
        if depth == 0 or not self.questions:
            return leaf
        roots = range(len(self.questions)) if depth > 2 else [self.best_root(depth)]
        return max([leaf, *(self.fork(root, depth) for root in roots)], key=lambda found: found[0])

    def fork(self, root: int, depth: int) -> tuple[float, Node]:
        (low, below), (high, above) = (
            TreeSearch(self.questions, self.answers[:, side], self.rewards[:, side], self.toll).best(depth - 1)
            for side in (~self.answers[root], self.answers[root])
        )
        return low + high - self.toll, Fork(*self.questions[root], below, above)

    def best_root(self, depth: int) -> int:
        answers = self.answers.astype(float)
        yes = self.rewards @ answers.T  # arms by questions
        no = self.rewards.sum(axis=1, keepdims=True) - yes
        earned = np.array([yes, no]).max(axis=1)  # by side and root
        if depth == 2:
            both = np.array([(answers * rewards) @ answers.T for rewards in self.rewards])  # arms, root, second
            second_yes = np.array([both, yes[:, None, :] - both])
            second_no = np.array([yes, no])[..., None] - second_yes
            earned = np.maximum(earned, (second_yes.max(axis=1) + second_no.max(axis=1)).max(axis=-1) - self.toll)
        return int(earned.sum(axis=0).argmax())
