import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import primum
from primum.policies.link import link, link_slope
from primum.search.pluc.criterion import Criterion
from primum.search.pluc.frank_wolfe import Hull, minimise
from primum.simulate import SCENARIOS

SCORES = np.linspace(-1, 1, 41)


def problem(seed, beta, multiplier, n=150, atoms=9):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, 3))
    values = np.tanh(rng.standard_normal((atoms, 3)) @ x.T)
    values[0], values[1], values[2] = 1, np.sign(x[:, 0]), values[3]  # a constant, a stump and a twin
    mass = rng.dirichlet(np.full(n, 5))
    harm = 0.15 + 0.25 * np.tanh(x[:, 1])
    return Criterion(0.8 * np.tanh(x[:, 0]), multiplier * harm, multiplier * 0.1, beta, mass), Hull(values, mass)


def independent_minimum(criterion, hull):
    vertices, beta = np.vstack([hull.values, -hull.values]), criterion.beta

    def objective(mixture):
        psi = mixture @ vertices
        chance = np.log((1 + np.exp(beta * psi)) / (1 + np.exp(-beta))) / beta if beta else (1 + psi) / 2
        return criterion.mass @ (psi**2 - 2 * psi * criterion.benefit + criterion.penalty * chance)

    count = len(vertices)
    found = minimize(
        objective,
        np.full(count, 1 / count),
        method="SLSQP",
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda mixture: mixture.sum() - 1},
        options={"ftol": 1e-14, "maxiter": 1000},
    )
    return found.fun - criterion.allowance


@given(st.floats(0, 1e4))
def test_link_rises_from_zero_to_one_at_any_beta(beta):
    chances = link(SCORES, beta)
    assert chances[0] == pytest.approx(0, abs=1e-9) and chances[-1] == pytest.approx(1, abs=1e-9)
    assert (np.diff(chances) >= 0).all()


@pytest.mark.parametrize("beta", [0, 0.05, 3])
def test_link_slope_is_its_derivative(beta):
    numeric = (link(SCORES + 1e-5, beta) - link(SCORES - 1e-5, beta)) / 2e-5
    assert link_slope(SCORES, beta) == pytest.approx(numeric, abs=1e-7)


@pytest.mark.parametrize("multiplier", [0, 2, 12])
@pytest.mark.parametrize("beta", [0, 0.5, 4])
def test_agrees_with_scipy_and_the_gap_bounds_the_error(beta, multiplier):
    criterion, hull = problem(1, beta, multiplier)
    assert criterion.convex
    truth, start = independent_minimum(criterion, hull), np.zeros(len(hull.values))
    assert minimise(criterion, start, hull, 1e-9).value == pytest.approx(truth, abs=1e-6)
    for tolerance in (10, 0.1, 1e-3):
        early = minimise(criterion, start, hull, tolerance)
        assert early.value - truth <= early.gap + 1e-9
        assert early.gap <= tolerance


@given(st.integers(0, 1000), st.floats(0, 50), st.floats(0, 50))
def test_solutions_stay_in_the_hull_and_above_the_pointwise_minimum(seed, beta, multiplier):
    criterion, hull = problem(seed, beta, multiplier, n=40)
    solution = minimise(criterion, np.zeros(len(hull.values)), hull, 1e-6)
    assert np.abs(solution.weights).sum() <= 1 + 1e-9
    by_grid = criterion.mass @ criterion.terms(np.linspace(-1, 1, 2001)[:, None]).min(axis=0) - criterion.allowance
    assert criterion.pointwise_minimum() <= min(by_grid, solution.value) + 1e-12


@given(st.integers(0, 1000))
def test_any_start_inside_the_hull_converges(seed):
    criterion, hull = problem(seed, 0.0, 0.0, n=40)
    start = np.random.default_rng(seed).uniform(-1, 1, len(hull.values)) / 30
    near = Criterion(1.05 * start @ hull.values, criterion.penalty, 0.0, 0.0, hull.mass)
    assert minimise(near, start, hull, 1e-9).gap <= 1e-9


def test_pointwise_minimum_is_tight():
    criterion, _ = problem(2, 0.5, 6)
    by_grid = criterion.mass @ criterion.terms(np.linspace(-1, 1, 4001)[:, None]).min(axis=0) - criterion.allowance
    assert criterion.pointwise_minimum() == pytest.approx(by_grid, abs=1e-6)


def test_cells_that_are_not_convex_are_flagged():
    scenario = SCENARIOS["protective"]
    study = scenario.study() | {"grid": {"beta": [0, 20], "lambda": [0.5, 30]}}
    cells = primum.learn(scenario.draw(2500, 1), study).summary["grid"]
    assert [(cell["beta"], cell["multiplier"]) for cell in cells if not cell["convex"]] == [(20, 30)]
    assert all(cell["criterion"] >= cell["pointwise_minimum"] for cell in cells)
    assert all(cell["converged"] for cell in cells if cell["convex"])
