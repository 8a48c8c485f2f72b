"""The poster's Figure 1: what each search finds, and how long it takes."""

import time
from typing import Any

from primum import engine
from primum.simulate import SCENARIOS, Population
from primum.study.study_file import parse_study

PATIENTS = 500


def run(name: str, search: str, seeds: range) -> list[dict[str, Any]]:
    """A row for each trial: its value on the poster's scale, and the CPU seconds of one fold's search."""
    scenario, rows = SCENARIOS[name], []
    population = Population(scenario)
    for seed in seeds:
        # As in the poster, the rules are judged whatever their verdict.
        settings = scenario.study() | {"search": search, "seed": seed, "require_benefit": False}
        frame, study = scenario.draw(PATIENTS, seed), parse_study(settings)
        value = population.rescaled(population.score(engine.learn(frame, settings).policy).gain)
        cohort = engine.prepare(frame, study)
        overlaps = engine.find_overlaps(cohort, study)
        fits, start = engine.fit(cohort, study, overlaps, 0)[:1], time.process_time()
        engine.solve(cohort, study, overlaps, fits, 0)
        rows.append({"scenario": name, "search": search, "value": value, "seconds": time.process_time() - start})
    return rows
