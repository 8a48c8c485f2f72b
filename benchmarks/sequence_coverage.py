"""Coverage and error of each estimator of a fixed regime: the last arm throughout, a switch, and a rule.

python benchmarks/sequence_coverage.py pain_clinic --patients 3000
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from primum import StudyError, engine
from primum.estimate.arms import options_of
from primum.estimate.estimators import Estimators, effect_models
from primum.estimate.fit import cross_fitted
from primum.estimate.nuisances import covariates_of
from primum.estimate.quantities import GAIN
from primum.simulate import SCENARIOS, Population, Scenario
from primum.study.study_file import parse_study
from primum.summary.regimes import valued

REGIMES = ("last arm", "switch", "rule")


def arms_under(regime: str, scenario: Scenario, table: pd.DataFrame, stage: int) -> np.ndarray:
    visit = scenario.layout[stage]
    last = len(visit.design) - 1
    if regime == "rule":
        return np.where(table[visit.covariates.columns[0]] > 0.5, 1, last if last > 1 else 0)
    return np.full(len(table), last if regime == "last arm" else (stage + 1) % (last + 1))


def entries(scenario: Scenario, patients: int, seed: int, folds: int) -> Iterator[dict]:
    """As the summary gives them. No rule is searched for, since these regimes are fixed."""
    table, study = scenario.draw(patients, seed), parse_study(scenario.study() | {"seed": seed, "folds": folds})
    try:
        cohort = engine.prepare(table, study)
    except StudyError as error:  # by a freak of randomisation
        print(f"Seed {seed} was refused: {error}")
        return
    overlaps, covariates = engine.find_overlaps(cohort, study), covariates_of(cohort, study)
    fits = [engine.fit(cohort, study, overlaps, fold, covariates) for fold in range(folds)]
    scorer = engine.scorer_of(cohort, study, options_of(cohort, study, overlaps), cross_fitted(fits))
    estimators = Estimators(scorer, effect_models(cohort, study, scorer, GAIN))
    for regime in REGIMES:
        arms = [arms_under(regime, scenario, table, stage) for stage in range(len(study.stages))]
        yield valued(regime, "written", scorer.chances_of(arms), estimators, study).entry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenario", choices=SCENARIOS)
    parser.add_argument("--patients", type=int, default=3000)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=10_001)
    args = parser.parse_args()
    scenario = SCENARIOS[args.scenario]
    population = Population(scenario, size=50_000)
    gains = {
        regime: population.following(
            lambda table, stage, regime=regime: arms_under(regime, scenario, table, stage)
        ).gain
        for regime in REGIMES
    }
    rows = []
    with engine.one_thread():
        for seed in range(args.first_seed, args.first_seed + args.trials):
            for entry in entries(scenario, args.patients, seed, args.folds):
                for key, base in ("gain", 0), ("value", population.control["outcome"]):
                    truth = base + gains[entry["name"]]
                    rows += [
                        (key, estimator, entry["name"], i["low"] <= truth <= i["high"], (i["estimate"] - truth) ** 2)
                        for estimator, i in entry[key].items()
                    ]
    table = pd.DataFrame(rows, columns=["of", "estimator", "regime", "covers", "squared_error"])
    print(table.pivot_table(index=["of", "estimator"], columns="regime").round(4).to_string())


if __name__ == "__main__":
    main()
