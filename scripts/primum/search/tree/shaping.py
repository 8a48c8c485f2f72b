"""`rule: tree`: a path of trees from safest to boldest, shaped on the training rows alone.

Optimal trees at a few prices of harm are each slid to the limits. The path runs through the one that then gains most.
A policy's *load* is how far its worst predicted bound lies past its limit, so that 0 is just at the limit.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, takewhile

import numpy as np

from primum.estimate.quantities import SHARE
from primum.estimate.scores import FEWEST_FOLLOWERS
from primum.policies.rule import Rule, one_hot
from primum.policies.tree import Node, Tree, forks
from primum.search.path import Path
from primum.search.prices import plan_for, priced_effects, worth_at
from primum.search.training import Training
from primum.search.tree.exhaustive import Question
from primum.search.tree.questions import Questions, pruned
from primum.search.tree.residuals import corrections, jumps_at
from primum.study.settings import Study

PRICE_FACTORS = (0.0, 0.5, 0.75, 1.0, 1.3, 1.8)  # a tree cannot be as choosy as the programme that set the price
TOLL = 0.01  # of the best gain, for each question that a clinician has to ask
SAFE_LOAD, SAFE_SHARE = -0.6, 0.5  # below both, no question is changed to make a tree safer
LEAST_REWORDING = 0.05  # the fall in load for which a question is changed
MOST_MOVES = 200
MOST_KNOTS = 60
BATCH = 64
SAFER, BOLDER = -1, 1

Trees = tuple[Node, ...]  # one for each stage


@dataclass(frozen=True)
class TreePolicy:
    trees: Trees
    gain: float  # predicted, less the tolls
    load: float
    share: float


def search_path(training: Training, study: Study) -> Path:
    shaper = Shaper(training, study.tree_depth)
    optima = shaper.predict(list(dict.fromkeys(map(shaper.optimum, PRICE_FACTORS))))
    starts = [policy for policy in optima if policy.share > 0] or optima[:1]
    anchor = max(map(shaper.at_limit, starts), key=lambda policy: (-max(policy.load, 0), policy.gain))
    policies = [*reversed(list(shaper.moves(anchor, SAFER))), anchor]
    for policy in sorted([*shaper.moves(anchor, BOLDER), *optima], key=lambda policy: (policy.load, -policy.gain)):
        if policy.gain > policies[-1].gain:
            policies = [*(safer for safer in policies if safer.load < policy.load), policy]
    policies = thinned(policies)
    arms = [stage.arms for stage in training.stages]
    return Path(
        knots=tuple(tuple(map(Rule.from_tree, map(Tree, policy.trees, arms))) for policy in policies),
        positions=np.arange(len(policies), dtype=float),
        levels=np.array([policy.load for policy in policies]),
    )


def thinned(policies: Sequence[TreePolicy]) -> list[TreePolicy]:
    """The boldest in each band of load. The bands are narrowest near the limit, where the choice will fall."""
    scale = np.arcsinh([4 * policy.load for policy in policies])
    bands = np.searchsorted(np.linspace(scale[0], scale[-1], MOST_KNOTS), scale)
    return list(dict(zip(bands, policies, strict=True)).values())


class Shaper:
    def __init__(self, training: Training, depth: int) -> None:
        self.training, self.depth = training, depth
        self.plan = plan_for(training)
        self.effects = priced_effects(training, self.plan.se)
        self.toll = TOLL * max(self.plan.gain, 0) + 1e-12
        self.questions = list(map(Questions, training.stages, training.inputs))
        # A tree that treats fewer could not be tested.
        self.least_share = 2 * FEWEST_FOLLOWERS * max(stage.arms for stage in training.stages) / training.size
        residuals = corrections(training)
        self.corrections = [residual * training.mass for residual in residuals]
        if not jumps_at(self.optimum(0.0), training, residuals):
            self.corrections = [np.zeros_like(correction) for correction in self.corrections]

    def optimum(self, factor: float) -> Trees:
        """Backward induction: each stage's tree collects the most gain less priced harm, given the trees after it."""
        training = self.training
        worth = worth_at(self.effects, factor * self.plan.prices)
        trees: list[Node] = []
        total, patients = worth[-1], np.arange(len(training.mass))
        for k, stage in reversed(list(enumerate(training.stages))):
            rewards = np.where(stage.open, stage.contrasts(total), 0) * training.mass + self.corrections[k]
            trees.insert(0, self.questions[k].best_tree(rewards, self.depth, self.toll))
            if k > 0:
                collected = total[self.questions[k].given(trees[0]), patients]
                total = worth[k - 1] + training.scorer.continuations[k - 1].expect(collected)
        return self.pruned(trees)

    def pruned(self, trees: Sequence[Node]) -> Trees:
        return tuple(pruned(tree, stage.history) for tree, stage in zip(trees, self.training.stages, strict=True))

    def predict(self, options: Sequence[Trees]) -> list[TreePolicy]:
        training, policies = self.training, list[TreePolicy]()
        treated = training.scorer.contrasts(SHARE)
        for start in range(0, len(options), BATCH):
            batch, chances = options[start : start + BATCH], []
            for k, questions in enumerate(self.questions):
                given = {tree: questions.given(tree) for tree in {trees[k] for trees in batch}}
                chances.append(one_hot(np.array([given[trees[k]] for trees in batch]), questions.stage.arms))
            totals = training.totals(chances)
            totals[:, 0] += sum(np.tensordot(*pair, 2) for pair in zip(chances, self.corrections, strict=True))
            tolls = self.toll * np.array([len(list(chain(*map(forks, trees)))) for trees in batch])
            loads = training.loads(totals, training.variances(chances))
            shares = training.scorer.predicted(chances, treated) @ training.mass
            policies += map(TreePolicy, batch, totals[:, 0] - tolls, loads, shares)
        return policies

    def at_limit(self, policy: TreePolicy) -> TreePolicy:
        """Move back to within the limits, then on as far as they allow."""
        safer = self.moves(policy, SAFER)
        while policy.load > 0 and (move := next(safer, None)):
            policy = move
        return [policy, *takewhile(lambda bolder: bolder.load <= 0, self.moves(policy, BOLDER))][-1]

    def moves(self, policy: TreePolicy, direction: int) -> Iterator[TreePolicy]:
        for _ in range(MOST_MOVES):
            if (move := self.best_move(policy, direction)) is None:
                return
            (policy,) = self.predict([self.pruned(move.trees)])
            yield policy

    def best_move(self, policy: TreePolicy, direction: int) -> TreePolicy | None:
        """The smallest kind of change that goes this way, at the best rate of gain to load."""
        changes: list[tuple[Callable[[Questions, Node], Iterator[Node]], float]]
        changes = [(Questions.nudged, 1e-9), (Questions.switched, 1e-9)]
        if direction == SAFER and (policy.load > SAFE_LOAD or policy.share > SAFE_SHARE):
            changes.append((self.reworded, LEAST_REWORDING))
        for change, least in changes:
            trees = policy.trees
            near = self.predict(
                [
                    (*trees[:k], tree, *trees[k + 1 :])
                    for k, questions in enumerate(self.questions)
                    for tree in change(questions, trees[k])
                ]
            )
            if direction == SAFER:
                near = [move for move in near if move.load < policy.load - least and move.share >= self.least_share]
            else:
                near = [move for move in near if move.gain > policy.gain + 1e-6 * self.toll]
            if near:
                return max(
                    near, key=lambda move: (move.gain - policy.gain) / max(direction * (move.load - policy.load), least)
                )
        return None

    def reworded(self, questions: Questions, tree: Node) -> Iterator[Node]:
        """Leaves and yes/no questions have no threshold to move, so only other questions make such a tree safer."""
        return questions.reworded(tree, self.other_questions[questions], self.depth)

    @cached_property
    def other_questions(self) -> dict[Questions, list[Question]]:
        """For each stage, a few on each feature along which the gain or a cost varies most."""
        others = {}
        for questions, by_quantity in zip(self.questions, self.training.effects, strict=True):
            effects = by_quantity * questions.stage.open
            scaled = effects * self.training.mass / (np.abs(effects).max(axis=(1, 2), keepdims=True) + 1e-300)
            others[questions] = [each for feature in questions.leading(scaled) for each in questions.spread(feature, 3)]
        return others
