"""The poster's Figure 1: what each search finds, and how long it takes."""

import time
from dataclasses import dataclass

from primum.data.clean import clean
from primum.engine import run_stages
from primum.simulate.two_decisions import SCENARIOS, Population, simulate
from primum.smart import stages
from primum.study.study_file import parse_study

PATIENTS = 500


@dataclass(frozen=True)
class Search:
    """One simulated trial."""

    scenario: str
    search: str
    value: float  # 0 is randomised treatment, and 1 the optimal policy
    seconds: float  # of CPU, for the search of one fold


def run_search(name: str, search: str, seed: int, population: Population) -> Search:
    scenario = SCENARIOS[name]
    # As in the poster, the rules are judged whatever their verdict.
    study = parse_study(scenario.study() | {"search": search, "seed": seed, "require_benefit": False})
    cohort = clean(simulate(scenario, PATIENTS, seed), study)
    gain = population.effects_of(run_stages(cohort, study).policy)[0]
    fit, start = stages.fit(cohort, study, 0), time.process_time()
    stages.solve(cohort, study, fit, *stages.tasks(study))
    seconds = time.process_time() - start
    return Search(name, search, population.share(gain), seconds)


def run(name: str, search: str, seeds: range) -> list[Search]:
    population = Population(SCENARIOS[name])
    return [run_search(name, search, seed, population) for seed in seeds]
