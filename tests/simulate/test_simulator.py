"""The simulator's truth, against its own draws and against short independent versions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import ndtri

from primum.data.clean import clean
from primum.simulate import SCENARIOS, Population, alcohol, ivf
from primum.study.study_file import parse_study

DATA = Path(__file__).parents[2] / "data"


def test_the_bundled_data_are_what_their_generators_write():
    tables = {"ivf": ivf.example_table(), "ivf_doses": ivf.example_table(doses=True), "alcohol": alcohol.example()}
    for name, table in tables.items():
        assert table.to_csv(index=False).splitlines() == (DATA / f"{name}.csv").read_text().splitlines(), name


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_scenario_gives_a_study_that_its_table_fits(name):
    scenario = SCENARIOS[name]
    cohort = clean(scenario.draw(scenario.patients, 1), parse_study(scenario.study()))
    assert len(cohort) == scenario.patients
    assert [len(decision.arms) for decision in cohort.decisions] == [len(visit.design) for visit in scenario.layout]


@pytest.mark.parametrize("name", ["drugs", "amount", "capped_responders", "pain_clinic_capped", "trial_weights"])
def test_a_large_study_shows_the_populations_means(name):
    scenario = SCENARIOS[name]
    frame, population = scenario.draw(40_000, 1), Population(scenario, 40_000)
    truth = population.truth(population.design)
    for column, effect in {"outcome": truth.gain, **truth.added}.items():
        found = np.average(frame[column], weights=frame.get("weight"))
        assert found == pytest.approx(population.control[column] + effect, abs=5 * frame[column].sem())


def test_a_sequence_of_rules_is_scored_as_its_followers_fare():
    scenario = SCENARIOS["pain_clinic_capped"]

    def decide(table, stage):
        return np.where(table[f"pain{stage + 1}"] > 0, 1, 2)

    frame, population = scenario.draw(200_000, 1), Population(scenario, 20_000)
    followers = frame[np.all([frame[f"a{k + 1}"] == np.array(["", "A", "B"])[decide(frame, k)] for k in range(3)], 0)]
    expected = population.control["outcome"] + population.following(decide).gain
    assert followers.outcome.mean() == pytest.approx(expected, abs=4 * followers.outcome.sem())


def test_times_have_the_means_that_the_truth_gives_them():
    scenario = replace(SCENARIOS["survival"], dropout=lambda table: 1e-9)
    frame, population = scenario.draw(40_000, 1), Population(scenario)
    treated, truth = frame[frame.treated == 1], population.fixed(1)
    assert treated.outcome_time.clip(upper=36).mean() == pytest.approx(population.control["outcome"] + truth.gain, 0.02)
    assert (treated.harm_time <= 24).mean() == pytest.approx(population.control["harm"] + truth.added["harm"], abs=0.01)


def test_sites_differ_but_leave_the_mean_alone():
    frame = replace(SCENARIOS["plain"], sites=400).draw(80_000, 1)
    by_site = frame[frame.treated == 1].groupby("site").outcome.mean()
    assert by_site.mean() == pytest.approx(0.24, abs=4 * by_site.sem())
    assert by_site.std() > 0.25  # chance alone gives 0.1


@pytest.mark.parametrize("name", ["drugs", "arm_budget", "two_harms", "among_treated", "among_elderly", "ties"])
def test_the_best_gain_is_that_of_a_linear_programme_over_patients(name):
    population = Population(SCENARIOS[name], 300)
    paths, costs = len(population.paths), population.costs.reshape(len(population.limits), -1) / 300
    bounds = [(0, float(chance > 0)) for chance in population.design.ravel()]
    gains, one_each = population.effects["outcome"].ravel() / 300, np.tile(np.eye(300), paths)
    best = linprog(-gains, costs, population.limits, one_each, np.ones(300), bounds)
    assert population.best_gain == pytest.approx(-best.fun, rel=1e-3)


def test_the_best_sequence_pays_now_for_a_later_gain():
    population = Population(SCENARIOS["delayed"], 20_000)

    def greedy(table, stage):
        return (0.3 * table.craving1 > 0.9) if stage == 0 else (1.1 * table.a1 - 0.4 * table.heavy2 > 0.3)

    assert population.best_gain > population.following(greedy).gain + 0.05
    assert Population(SCENARIOS["planted_twice"], 20_000).best_gain == pytest.approx(2 * 0.5 * 0.6, abs=0.01)


def test_the_ceiling_leaves_room_for_a_bound():
    """Where all are alike, treating a share s adds 0.1 s, and the best s is 0.6."""
    population = Population(SCENARIOS["alike"], 20_000)
    share = 0.6 * population.ceiling(3000)
    variance = share * (2 * 0.06 * 0.94 + 2 * 0.16 * 0.84) + 0.01 * share * (1 - share)
    assert 0.1 * share + ndtri(0.95) * np.sqrt(variance / 3000) == pytest.approx(0.06, abs=2e-4)


def test_caps_among_some_are_means_over_those_patients():
    for name, among in (("among_treated", "frailty > 0.5"), ("among_elderly", "age >= 75")):
        population = Population(SCENARIOS[name], 2000)
        inside = population.covariates.eval(among)
        truth = population.following(lambda table, stage, inside=inside: inside)
        assert truth.added["bleed"] == pytest.approx(population.effects["bleed"][1][inside].mean())
        assert truth.over_a_limit
