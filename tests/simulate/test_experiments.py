"""The papers' experiments, in miniature."""

import io

import numpy as np
import pandas as pd
import pytest

from primum.simulate import SCENARIOS, Population
from primum.simulate.experiments import assisted, constrained
from primum.simulate.experiments.steps import draw


def test_the_oracle_has_a_closed_form_at_beta_zero():
    benefit, harm = np.random.default_rng(0).uniform(-1, 1, (2, 200))
    score = np.clip(benefit - 3 * harm / 4, -1, 1)
    assert constrained.oracle(benefit, harm, 0.0, 3.0) == pytest.approx((1 + score) / 2, abs=0.002)


def test_stored_runs_become_figures_and_tables(tmp_path):
    population = Population(SCENARIOS["threshold"], 2000)
    runs = [[constrained.run_trial("threshold", mode, 1, population, 1500)] for mode in ("none", "alternating")]
    runs.append(assisted.run("alcohol", "relaxed", range(1, 3)))
    draw([pd.read_parquet(io.BytesIO(pd.DataFrame(run).to_parquet())) for run in runs], tmp_path)

    assert {path.name for path in tmp_path.glob("*.svg")} == {"effects.svg", "policies.svg", "search.svg"}
    policies, search = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("policies", "search"))
    assert (policies["mean_chance"] - policies["oracle_mean_chance"]).abs().max() < 0.1
    assert (policies["rule_gain"] > 0.6 * policies["best_gain"]).all()
    assert 0.5 < search["mean_value"].item() <= 1
