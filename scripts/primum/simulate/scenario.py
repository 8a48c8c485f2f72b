"""A simulated study of any design.

A world is a function `(n, rng, give)`. It draws patients, calls `give` at each decision to learn their arms, and
returns each endpoint's mean under those arms. A study randomises in `give`; the truth forces each path in turn.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.random import Generator

from primum.data.arrays import Bools, Floats, Ints
from primum.simulate.distributions import YES_NO, Distribution

ARM_NAMES = ("none", *"ABCDEFGHI")  # two arms are written as 0 and 1
POOL = 10  # patients for each one that a weighted study samples

Formula = Callable[[pd.DataFrame], Any]


class Give(Protocol):
    def __call__(self, covariates: pd.DataFrame, *chances: Any, due: Any = None) -> Ints:
        """Takes what was newly measured, and the chance of each arm but the control."""


World = Callable[[int, Generator, Give], dict[str, Any]]


@dataclass(frozen=True)
class Visit:
    """One decision."""

    covariates: pd.DataFrame
    design: Floats  # arms by patients: the chances for those who are due
    due: Bools | None  # None where everyone is
    arm: Ints

    @property
    def chances(self) -> Floats:
        return self.design if self.due is None else np.where(self.due, self.design, np.eye(len(self.design))[:, :1])


@dataclass(frozen=True)
class Harm:
    cap: float
    name: str = "harm"
    distribution: Distribution = YES_NO
    among: str | None = None


@dataclass(frozen=True)
class Scenario:
    world: World
    outcome: Distribution  # higher is better
    harms: tuple[Harm, ...] = ()
    budget: float | dict[str, float] | None = None
    known: bool = False  # whether the study states the chances of treatment, which must then be the same for all
    ordered: bool = False
    patients: int = 3000  # the size at which the benchmarks run it

    sites: int | None = None  # each moves the means of its treated and untreated patients, by nothing on average
    randomised_by_site: bool = False
    sampled: Formula | None = None  # the chance to be in the study, from the baseline; the weight is its inverse
    blank: Mapping[str, Formula] = field(default_factory=dict)  # by endpoint, the chance that it is missing
    dropout: Formula = lambda table: 1e-9  # the hazard of censoring

    @property
    def distributions(self) -> dict[str, Distribution]:
        return {"outcome": self.outcome} | {harm.name: harm.distribution for harm in self.harms}

    def run(self, n: int, rng: Generator, choose: Callable[[int, Floats], Any]) -> tuple[list[Visit], dict[str, Any]]:
        """The visits and what the world returns, where `choose(stage, chances)` gives the arms."""
        visits: list[Visit] = []

        def give(covariates: pd.DataFrame, *chances: Any, due: Any = None) -> Ints:
            others = np.array([np.broadcast_to(chance, n) for chance in chances], dtype=float)
            design = np.vstack([1 - others.sum(axis=0), others])
            due = None if due is None else np.asarray(due, dtype=bool)
            arm = np.broadcast_to(choose(len(visits), design), n) * (1 if due is None else due)
            visits.append(Visit(covariates, design, due, arm.astype(np.int64)))
            return visits[-1].arm

        values = self.world(n, rng, give)
        return visits, {name: np.broadcast_to(np.asarray(value, dtype=float), n) for name, value in values.items()}

    @cached_property
    def layout(self) -> list[Visit]:
        """The visits of a few patients, which show the columns and arms of each stage."""
        return self.run(2, np.random.default_rng(0), lambda stage, chances: 0)[0]

    def treatment_column(self, stage: int) -> str:
        return "treated" if len(self.layout) == 1 else f"a{stage + 1}"

    def table(self, visits: Sequence[Visit]) -> pd.DataFrame:
        """These first visits, as a study would record them."""
        parts = []
        for stage, visit in enumerate(visits):
            arm = pd.Series(visit.arm if len(visit.design) == 2 else np.array(ARM_NAMES)[visit.arm])
            part = visit.covariates
            if visit.due is not None:
                part = part.assign(**{due_column(stage): visit.due.astype(int)})
                arm = arm.convert_dtypes().where(visit.due)
            parts.append(part.assign(**{self.treatment_column(stage): arm}))
        return pd.concat(parts, axis=1)

    def draw(self, n: int, seed: int) -> pd.DataFrame:
        """One study: each stage's covariates and treatment, then `outcome` and each harm."""
        rng = np.random.default_rng([seed, n])
        size = n if self.sampled is None else POOL * n
        site = rng.integers(self.sites, size=size) if self.sites else None

        def randomise(stage: int, chances: Floats) -> Any:
            if self.sites and self.randomised_by_site:
                return ((rng.permutation(self.sites)[site] + 0.5) / self.sites > chances[:-1].cumsum(axis=0)).sum(0)
            return (rng.random(size) > chances[:-1].cumsum(axis=0)).sum(axis=0)

        visits, values = self.run(size, rng, randomise)
        table = self.table(visits)
        if self.sites:
            table["site"] = site
            treated = np.any([visit.arm for visit in visits], axis=0).astype(int)
            for name, distribution in self.distributions.items():
                tilt = 3 * rng.beta(1, 2, (2, self.sites)) - 1  # skewed, so that a study can miss the worst sites
                values[name] = values[name] + 0.4 * tilt[treated, site] * distribution.leeway(values[name])
        table = self.with_endpoints(table, values, rng)
        if self.sampled is None:
            return table
        chance = self.sampled(table)
        return table.assign(weight=1 / chance)[rng.random(size) < chance].head(n).reset_index(drop=True)

    def with_endpoints(self, table: pd.DataFrame, values: Mapping[str, Floats], rng: Generator) -> pd.DataFrame:
        columns = {name: distribution.draw(values[name], rng) for name, distribution in self.distributions.items()}
        if timed := [name for name, distribution in self.distributions.items() if distribution.horizon]:
            followed = rng.exponential(1 / self.dropout(table), len(table))
            for name in timed:
                columns[f"{name}_time"] = np.minimum(columns[name], followed)
                columns[name] = (columns[name] <= followed).astype(int)
        for name, chance in self.blank.items():
            columns[name] = np.where(rng.random(len(table)) < chance(table), np.nan, columns[name])
        return table.assign(**columns)

    def study(self) -> dict[str, Any]:
        """The settings with which to analyse what `draw` gives."""
        stages = [self.stage_keys(stage, visit) for stage, visit in enumerate(self.layout)]
        direction = {"event_is": "bad"} if self.outcome.horizon else {"goal": "maximize"}
        optional = {
            "adverse_events": [harm_keys(harm) for harm in self.harms],
            "max_treated_share": self.budget,
            "cluster": self.sites and "site",
            "weight": self.sampled and "weight",
        }
        return {
            **(stages[0] if len(stages) == 1 else {"stages": stages}),
            "outcome": endpoint_keys("outcome", self.outcome) | direction,
            **{key: value for key, value in optional.items() if value},
        }

    def stage_keys(self, stage: int, visit: Visit) -> dict[str, Any]:
        treatment: dict[str, Any] = {"column": self.treatment_column(stage)}
        chances = dict(zip(ARM_NAMES[1:], visit.design[1:, 0].tolist(), strict=False))
        if len(chances) > 1:
            treatment |= {"control": [ARM_NAMES[0]], "arms": list(chances), "ordered": self.ordered}
        if self.known:
            treatment["probability"] = chances if len(chances) > 1 else chances[ARM_NAMES[1]]
        due = {} if visit.due is None else {"randomised": due_column(stage)}
        return {"covariates": list(visit.covariates), "treatment": treatment, **due}

    def repeated(self, times: int) -> "Scenario":
        """This one decision, taken several times over with fresh covariates. The means add up, and so do the caps."""

        def world(n: int, rng: Generator, give: Give) -> dict[str, Any]:
            def at(stage: int) -> Give:
                return lambda covariates, *chances, due=None: give(covariates.add_suffix(f"_{stage}"), *chances)

            rounds = [self.world(n, rng, give if stage == 1 else at(stage)) for stage in range(1, times + 1)]
            return {name: sum(means[name] for means in rounds) for name in self.distributions}

        return replace(self, world=world, harms=tuple(replace(harm, cap=times * harm.cap) for harm in self.harms))


def due_column(stage: int) -> str:
    return "rerandomised" if stage == 1 else f"rerandomised{stage + 1}"


def endpoint_keys(name: str, distribution: Distribution) -> dict[str, Any]:
    time = {"event": [1], "time": f"{name}_time", "horizon": distribution.horizon}
    return {"column": name, **(time if distribution.horizon else {})}


def harm_keys(harm: Harm) -> dict[str, Any]:
    is_risk = harm.distribution is YES_NO or harm.distribution.horizon
    cap = {"max_added_risk" if is_risk else "max_added_mean": harm.cap}
    return endpoint_keys(harm.name, harm.distribution) | cap | ({"among": harm.among} if harm.among else {})


def numbered(values: np.ndarray) -> pd.DataFrame:
    """Covariates named x1, x2 and so on."""
    return pd.DataFrame(values).rename(columns=lambda index: f"x{index + 1}")
