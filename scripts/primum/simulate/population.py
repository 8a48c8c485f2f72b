"""The truth about a scenario: many patients, each taken down every path through the design."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from scipy.special import ndtri

from primum.data.arrays import Bools, Floats
from primum.simulate.scenario import ARM_NAMES, Scenario, Visit
from primum.study.settings import AMONG_TREATED

SEED = 20_270_104
Arms = tuple[int, ...]  # given so far, one at each stage


@dataclass(frozen=True)
class Truth:
    """A policy against giving everyone the control."""

    gain: float
    added: dict[str, float]  # each harm's added risk or mean, among those whom its cap is about
    treated_share: float
    over_a_limit: bool


class Population:
    """Arrays are paths by patients, and a policy is the chance that it takes each patient down each path."""

    def __init__(self, scenario: Scenario, size: int = 50_000) -> None:
        self.scenario, self.size = scenario, size
        self.paths = list(product(*(range(len(visit.design)) for visit in scenario.layout)))
        runs = [self.run(path) for path in self.paths]
        self.visits = {path: visits for path, (visits, _) in zip(self.paths, runs, strict=True)}
        self.values = {name: np.array([values[name] for _, values in runs]) for name in scenario.distributions}
        means = {name: scenario.distributions[name].mean(values) for name, values in self.values.items()}
        self.control = {name: float(mean[0].mean()) for name, mean in means.items()}
        self.effects = {name: mean - mean[0] for name, mean in means.items()}
        self.covariates = runs[0][0][0].covariates
        self.treated = self.given(None)
        self.limits, self.costs = self.linear_limits()

    def run(self, path: Arms) -> tuple[list[Visit], dict[str, Any]]:
        return self.scenario.run(self.size, np.random.default_rng(SEED), lambda stage, chances: path[stage])

    def then_control(self, arms: Arms) -> Arms:
        return arms + self.paths[0][len(arms) :]

    def given(self, name: str | None) -> Bools:
        """Whether a path ever gives this arm, or any but the control."""
        arms = np.array([[visit.arm for visit in visits] for visits in self.visits.values()])
        return np.asarray((arms > 0 if name is None else arms == ARM_NAMES.index(name)).any(axis=1))

    def concerned(self, among: str | None) -> Any:
        """Each patient's weight in a cap's mean."""
        inside = np.ones(1) if among in (None, AMONG_TREATED) else np.asarray(self.covariates.eval(str(among)))
        return inside / inside.mean()

    def linear_limits(self) -> tuple[Floats, Floats]:
        """Each cap and then each budget, as mean[cost] ≤ limit. Costs are limits by paths by patients."""
        pairs = [
            (0.0, self.effects[harm.name] - harm.cap * self.treated)
            if harm.among == AMONG_TREATED
            else (harm.cap, self.effects[harm.name] * self.concerned(harm.among))
            for harm in self.scenario.harms
        ]
        budget = self.scenario.budget
        budgets = budget.items() if isinstance(budget, dict) else [] if budget is None else [(None, budget)]
        pairs += [(share, self.given(arm)) for arm, share in budgets]
        costs = np.array([cost for _, cost in pairs], dtype=float).reshape(-1, *self.treated.shape)
        return np.array([limit for limit, _ in pairs]), costs

    def mean(self, values: Any, policy: Floats | Bools) -> Any:
        return np.tensordot(values, policy, 2) / self.size

    def truth(self, policy: Floats) -> Truth:
        share = float(self.mean(self.treated, policy))
        added = {
            harm.name: float(self.mean(self.effects[harm.name] * self.concerned(harm.among), policy))
            / (share if harm.among == AMONG_TREATED and share else 1)
            for harm in self.scenario.harms
        }
        over = (self.mean(self.costs, policy) > self.limits + 1e-12).any()
        return Truth(float(self.mean(self.effects["outcome"], policy)), added, share, bool(over))

    def score(self, policy: Any) -> Truth:
        """The truth about what `policy.predict` recommends."""

        def decide(table: pd.DataFrame, stage: int) -> Any:
            column = "recommend" if len(self.scenario.layout) == 1 else f"recommend_{stage + 1}"
            return policy.predict(table)[column].fillna(0)

        return self.following(decide)

    def fixed(self, *arms: int) -> Truth:
        return self.following(lambda table, stage: arms[stage])

    def following(self, decide: Callable[[pd.DataFrame, int], Any]) -> Truth:
        """`decide(table, stage)` gives arms from 0, and is asked only about the patients whom it led there."""
        reached: dict[Arms, Bools] = {(): np.ones(self.size, dtype=bool)}
        for stage, visit in enumerate(self.scenario.layout):
            before, reached = reached, {}
            for arms, rows in before.items():
                arm = np.full(self.size, -1)
                if rows.any():
                    arm[rows] = decide(self.histories[arms] if rows.all() else self.histories[arms][rows], stage)
                reached |= {(*arms, option): arm == option for option in range(len(visit.design))}
        return self.truth(np.array(list(reached.values()), dtype=float))

    @cached_property
    def histories(self) -> dict[Arms, pd.DataFrame]:
        """What is known at the decision that follows these arms."""
        scenario, known = self.scenario, {}
        for arms in {path[:stage] for path in self.paths for stage in range(len(path))}:
            table = scenario.table(self.visits[self.then_control(arms)][: len(arms) + 1])
            known[arms] = table.drop(columns=scenario.treatment_column(len(arms)))
        return known

    @cached_property
    def design(self) -> Floats:
        """The study's own way of treating, as a policy."""
        chances = [[visit.chances[arm] for arm, visit in zip(*pair, strict=True)] for pair in self.visits.items()]
        return np.asarray(np.prod(chances, axis=1))

    def rescaled(self, gain: float) -> float:
        """The poster's scale: 0 is treatment as in the study, and 1 the optimal policy."""
        usual = self.truth(self.design).gain
        return (gain - usual) / (self.best_gain - usual)

    @cached_property
    def best_gain(self) -> float:
        """The most gain within every limit."""
        return self.truth(self.best_within(self.limits)).gain

    def ceiling(self, patients: int, confidence: float = 0.95) -> float:
        """The share of the best gain that the true ranking reaches, if each limit only leaves room for its bound.

        The bound is that of augmented IPW with the true models. Sites and censoring would widen it further.
        """
        squares, room = self.squared_scores(), self.limits
        for _ in range(5):  # the margin depends on the policy, and the policy on the margin
            policy = self.best_within(room)
            variance = np.maximum(self.mean(squares, policy) - self.mean(self.costs, policy) ** 2, 0)
            room = (room + 3 * (self.limits - ndtri(confidence) * np.sqrt(variance / patients))) / 4
        return max(self.truth(self.best_within(room)).gain / self.best_gain, 0.0)

    def squared_scores(self) -> Floats:
        """w · (cost² + v(path) / g(path) + v(control) / g(control)), with v an endpoint's variance and w the weight."""
        scenario, squares = self.scenario, self.costs**2
        for square, harm in zip(squares, scenario.harms, strict=False):
            chance = np.where(self.design > 0, self.design, np.inf)
            if blank := scenario.blank.get(harm.name):
                chance = chance * [1 - blank(scenario.table(visits)) for visits in self.visits.values()]
            noise = harm.distribution.variance(self.values[harm.name]) / chance
            square += self.treated * (noise + noise[0]) * self.concerned(harm.among) ** 2
        sampled = np.asarray(scenario.sampled(self.covariates) if scenario.sampled else 1.0)
        return np.asarray(squares * sampled.mean() / sampled)

    def best_within(self, room: Floats) -> Floats:
        """Column generation: mix the policies found so far, then add the one that is best at that mixture's prices."""
        gain = self.effects["outcome"]
        policies = [self.optimum(np.zeros_like(gain))[1], self.optimum(gain)[1]]
        if not len(room):
            return policies[1].astype(float)
        totals = [np.append(self.mean(gain, policy), self.mean(self.costs, policy)) for policy in policies]
        while True:
            gains, costs = np.array(totals)[:, 0], np.array(totals)[:, 1:].T
            mixture = linprog(-gains, costs, np.maximum(room, costs.min(axis=1)), np.ones((1, len(gains))), [1])
            prices = -mixture.ineqlin.marginals + 1e3 * (room < costs.min(axis=1))  # dear, until some policy fits
            policy = self.optimum(gain - np.tensordot(prices, self.costs, 1))[1]
            totals.append(np.append(self.mean(gain, policy), self.mean(self.costs, policy)))
            if totals[-1] @ np.append(1, -prices) <= (gains - prices @ costs).max() + 1e-4 * gains[1] + 1e-12:
                return np.asarray(sum(share * policy for share, policy in zip(mixture.x, policies, strict=True)))
            policies.append(policy)

    def optimum(self, reward: Floats, arms: Arms = ()) -> tuple[Floats, Bools]:
        """Backward induction after these arms: each patient's reward, and the policy over the paths that remain.

        Worlds are written so that an arm's effect, with the control after it, is known from the history. What later
        treatment adds hangs on luck too, which a regression on the history averages out.
        """
        if arms in self.visits:
            return reward[self.paths.index(arms)], np.ones((1, self.size), dtype=bool)
        chances = self.visits[self.then_control(arms)][len(arms)].chances
        options = [(*arms, arm) for arm in range(len(chances))]
        rewards, policies = zip(*(self.optimum(reward, option) for option in options), strict=True)
        expected = reward[[self.paths.index(self.then_control(option)) for option in options]]
        if arms in self.regressions:
            basis, solver = self.regressions[arms]
            expected = expected + (rewards - expected) @ basis @ solver @ basis.T
        best = np.where(chances > 0, expected, -np.inf).argmax(axis=0)
        return np.choose(best, rewards), np.vstack([policy & (best == arm) for arm, policy in enumerate(policies)])

    @cached_property
    def regressions(self) -> dict[Arms, tuple[Floats, Floats]]:
        """Before each decision but the last: splines B of the history, and the inverse of BᵀB."""
        from sklearn.preprocessing import SplineTransformer

        early = {arms: table for arms, table in self.histories.items() if len(arms) < len(self.scenario.layout) - 1}
        numbers = {arms: table.select_dtypes(float) for arms, table in early.items()}
        bases = {arms: SplineTransformer(n_knots=6).fit_transform(table) for arms, table in numbers.items()}
        return {arms: (basis, np.linalg.pinv(basis.T @ basis, hermitian=True)) for arms, basis in bases.items()}
