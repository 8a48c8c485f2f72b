"""Share of the best gain, and how often each promise fails, on simulated studies with known truth.

python benchmarks/accuracy.py trial doses 'capped*' [--studies 200] [--first-seed S] [--patients N] [--set KEY=VALUE]
"""

import argparse
import fnmatch
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib import import_module
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd

import primum
from primum.simulate import SCENARIOS, Population
from primum.simulate.scenario import ARM_NAMES

Row = dict[str, float]


@cache
def population_of(name: str, size: int) -> Population:
    return Population(SCENARIOS[name], size)


def share_of(gain: float, population: Population, options: argparse.Namespace) -> float:
    if population.best_gain < 1e-9:
        return np.nan
    return population.rescaled(gain) if options.poster else gain / population.best_gain


def one_study(name: str, options: argparse.Namespace, seed: int) -> Row:
    from primum.study.study_file import parse_study

    scenario, population = SCENARIOS[name], population_of(name, options.judged_on)
    frame = scenario.draw(options.patients or scenario.patients, seed)
    study = scenario.study() | {"seed": seed, "require_benefit": not options.poster} | dict(options.set)
    parse_study(study)  # a faulty --set is an error, not a refusal
    start = time.process_time()
    try:
        result = primum.learn(frame, study)
    except primum.StudyError:  # a refusal treats no one, and promises nothing
        promised = dict.fromkeys(("over a limit", "overclaims", "certified", "personalisation shown"), 0.0)
        return {"share": share_of(0.0, population, options), **promised, "refused": 1}
    seconds, truth, summary = time.process_time() - start, population.score(result.policy), result.summary
    claimed = summary["policies"]["recommended"]["gain"]["lower"]
    return {
        "share": share_of(truth.gain, population, options),
        "over a limit": truth.over_a_limit,
        "overclaims": claimed is not None and claimed > truth.gain + 1e-12,
        "certified": summary["verdict"] == "certified",
        "personalisation shown": bool(summary["personalisation"] and summary["personalisation"]["shown"]),
        "refused": 0,
        "CPU s": seconds,
        **(details(result, population) if options.details else {}),
    }


def details(result: Any, population: Population) -> Row:
    """For one decision: the smooth policy, and the bias in the figures for giving everyone the first arm."""
    decisions = result.policy.predict(population.covariates)
    arm, chance = np.asarray(decisions.get("smooth_arm", ARM_NAMES[1]), dtype=str), decisions["probability"].to_numpy()
    smooth = population.truth(
        np.array([1 - chance, *(chance * (arm == ARM_NAMES[a]) for (a,) in population.paths[1:])])
    )
    summary, everyone = result.summary, population.fixed(1)
    entry = summary["arms"][ARM_NAMES[1]] if len(population.paths) > 2 else summary["policies"]["treat_all"]
    return {
        "smooth share": smooth.gain / population.best_gain if population.best_gain > 1e-9 else np.nan,
        "smooth over": smooth.over_a_limit,
        "gain bias": entry["gain"]["estimate"] - everyone.gain,
        "risk bias": next((entry["added_risk"][h]["estimate"] - true for h, true in everyone.added.items()), np.nan),
    }


def peer_study(name: str, options: argparse.Namespace, seed: int) -> Row:
    from peer import learn_peer

    scenario, population = SCENARIOS[name], population_of(name, options.judged_on)
    frame, start = scenario.draw(options.patients or scenario.patients, seed), time.process_time()
    rule = learn_peer(frame, scenario.study(), seed)
    seconds, truth = time.process_time() - start, population.following(lambda table, stage: rule(table))
    share = share_of(truth.gain, population, options)
    return {"share": share, "over a limit": truth.over_a_limit, "treats": truth.treated_share > 0, "CPU s": seconds}


def means_over(study: Callable[[int], Row], options: argparse.Namespace) -> Row:
    """The workers are forked, so that they share the population."""
    with ProcessPoolExecutor(options.cores, get_context("fork")) as pool:
        rows = list(pool.map(study, range(options.first_seed, options.first_seed + options.studies)))
    return pd.DataFrame(rows).astype(float).mean().to_dict()


def print_table(rows: Iterable[tuple[str, Row]], columns: list[str]) -> None:
    print("| scenario |", " | ".join(columns), "|\n|---" + "|--:" * len(columns) + "|")
    for name, row in rows:
        cells = [f"{row.get(column, np.nan):.3f}".replace("nan", "") for column in columns]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)
        population_of.cache_clear()


def scenarios_like(pattern: str) -> list[str]:
    if names := fnmatch.filter(SCENARIOS, pattern):
        return names
    raise argparse.ArgumentTypeError(f"no scenario is named {pattern}; there are {', '.join(SCENARIOS)}")


def setting(text: str) -> tuple[str, Any]:
    from ruamel.yaml import YAML

    key, value = text.split("=", 1)
    return key, YAML(typ="safe").load(value)


def set_constant(text: str) -> None:
    """As in certify.walk.HOPELESS=1e9. It shows what a constant is worth."""
    path, value = text.split("=", 1)
    module, name = import_module(f"primum.{path.rpartition('.')[0]}"), path.rpartition(".")[2]
    setattr(module, name, type(getattr(module, name))(value))


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="+", type=scenarios_like, help="names, or patterns such as '*_twice'")
    parser.add_argument("--patients", type=int, help="by default the scenario's own number, mostly 3,000")
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=10_001)
    # The truth's own error must be small beside a study's, or it would pass for a broken bound.
    parser.add_argument("--judged-on", type=int, default=200_000, help="patients on whom the truth is found")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--set", nargs="+", type=setting, default=[], metavar="KEY=VALUE")
    return parser


def measure(name: str, options: argparse.Namespace) -> Row:
    population = population_of(name, options.judged_on)
    patients = options.patients or SCENARIOS[name].patients
    ceiling = population.ceiling(patients) if population.best_gain > 1e-9 else np.nan
    return {"ceiling": ceiling} | means_over(partial(peer_study if options.peer else one_study, name, options), options)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--peer", action="store_true", help="score EconML instead: one decision, one cap")
    parser.add_argument("--details", action="store_true", help="for one decision: the smooth policy, and bias")
    parser.add_argument("--poster", action="store_true", help="0 is randomised treatment; the verdict is ignored")
    parser.add_argument("--constant", nargs="+", default=[], metavar="MODULE.NAME=VALUE")
    options = parser.parse_args()
    for constant in options.constant:
        set_constant(constant)
    columns = ["treats"] if options.peer else ["overclaims", "certified", "personalisation shown", "refused"]
    columns += ["smooth share", "smooth over", "gain bias", "risk bias"] if options.details else []
    rows = ((name, measure(name, options)) for names in options.scenarios for name in names)
    print_table(rows, ["share", "ceiling", "over a limit", *columns, "CPU s"])


if __name__ == "__main__":
    main()
