"""How often each one-sided 95% bound from `primum.evaluate` holds, and how often `confirmed` is wrong.

python benchmarks/evaluation.py trial registry seldom_treated 'product*' [--studies 200] [--patients N]

One policy is learned from a randomised trial, and evaluated in many studies of the scenario. The first cap is put just
under the policy's true added risk; where there is no benefit, it is left slack. Either way, to confirm is wrong.
"""

import argparse
from dataclasses import replace
from functools import partial
from typing import Any

from accuracy import Row, means_over, parser_for, population_of, print_table
from numpy.random import Generator

import primum
from primum.simulate import SCENARIOS, Scenario
from primum.simulate.population import Truth
from primum.simulate.scenario import Give

BOUNDS = ["gain, lower", "gain, upper", "added risk, lower", "added risk, upper"]


def ideal_trial(scenario: Scenario, bonus: float) -> Scenario:
    """Every arm has the same chance, so that the policy treats the kinds of patient that the scenario seldom does."""

    def world(n: int, rng: Generator, give: Give) -> dict[str, Any]:
        given = []

        def evenly(covariates: Any, *chances: Any, due: Any = None) -> Any:
            given.append(give(covariates, *[1 / (1 + len(chances))] * len(chances), due=due))
            return given[-1]

        means = scenario.world(n, rng, evenly)
        return means | {"outcome": means["outcome"] + bonus * sum(arm > 0 for arm in given)}

    return replace(scenario, world=world, known=True, sites=None)


def one_study(name: str, policy: Any, truth: Truth, options: argparse.Namespace, seed: int) -> Row:
    scenario = SCENARIOS[name]
    first, *others = scenario.harms
    cap = 0.999 * truth.added[first.name] if truth.gain > 0 else 0.9
    study = replace(scenario, harms=(replace(first, cap=cap), *others)).study() | {"seed": seed} | dict(options.set)
    try:
        summary = primum.evaluate(policy, scenario.draw(options.patients or scenario.patients, seed), study)
    except primum.StudyError:
        return {"wrongly confirmed": 0, "refused": 1}
    entry = summary["policies"]["recommended"]
    holds = []
    for found, true in ((entry["gain"], truth.gain), (entry["added_risk"][first.name], truth.added[first.name])):
        holds += [found["lower"] is None or found["lower"] <= true, found["upper"] is None or found["upper"] >= true]
    return dict(zip(BOUNDS, holds, strict=True)) | {
        "wrongly confirmed": summary["verdict"] == "confirmed",
        "refused": 0,
    }


def measure(name: str, options: argparse.Namespace) -> Row:
    population = population_of(name, options.judged_on)
    trial = ideal_trial(SCENARIOS[name], bonus=float(population.best_gain < 1e-9))
    policy = primum.learn(trial.draw(6000, 0), trial.study()).policy
    truth = population.score(policy)
    return {"treated": truth.treated_share} | means_over(partial(one_study, name, policy, truth, options), options)


def main() -> None:
    parser = parser_for(__doc__)
    options = parser.parse_args()
    names = [name for names in options.scenarios for name in names]
    if uncapped := [name for name in names if not SCENARIOS[name].harms]:
        parser.error(f"{', '.join(uncapped)}: no cap to evaluate")
    print_table(
        ((name, measure(name, options)) for name in names), ["treated", *BOUNDS, "wrongly confirmed", "refused"]
    )


if __name__ == "__main__":
    main()
