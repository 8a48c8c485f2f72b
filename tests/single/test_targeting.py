import numpy as np
import pytest
from scipy.special import expit

import primum
from primum.estimate.scores import Nuisance, own_arm
from primum.policies.link import link
from primum.search.pluc.criterion import Criterion
from primum.search.pluc.frank_wolfe import Hull, minimise
from primum.search.pluc.targeting import alternate, fluctuate
from primum.search.training import Observed
from primum.simulate.one_decision import SCENARIOS, Population, simulate

BETA, MULTIPLIER = 0.25, 3.0


class BiasedStudy:
    """A right propensity, with a benefit that the models overstate and a harm that they understate."""

    def __init__(self, n=20_000):
        rng = np.random.default_rng(3)
        x = rng.standard_normal((2, n))
        propensity = expit(0.6 * x[0])
        self.treated, self.mass = rng.binomial(1, propensity).astype(float), np.full(n, 1 / n)
        chance = np.column_stack([1 - propensity, propensity])

        def arms(usual, effect):
            return expit(np.column_stack([usual, usual + effect]))

        truth = arms(0.3 * x[1], 0.6 + x[0]), arms(x[1] / 2 - 2, 1.2 + 0 * x[0])
        wrong = arms(0 * x[1], 1.2 + 2 * x[0]), arms(x[1] / 2 - 1.5, 0.3 + 0 * x[0])
        self.contrasts = np.array([np.diff(mean)[:, 0] for mean in truth])
        self.endpoints = tuple(
            Observed(rng.binomial(1, own_arm(mean, self.treated)).astype(float), Nuisance(model, chance))
            for mean, model in zip(truth, wrong, strict=True)
        )
        self.hull = Hull(np.vstack([np.ones(n), np.tanh(x), np.tanh(x / 2 + 1)]), self.mass)

    def criterion(self, contrasts):
        return Criterion(contrasts[0], MULTIPLIER * contrasts[1], 0.0, BETA, self.mass)

    def solve(self, criterion, start):
        return minimise(criterion, start, self.hull, 1e-9)

    def score_equation(self, endpoint, nuisance, direction):
        clever = (2 * self.treated - 1) / own_arm(nuisance.chance, self.treated)
        return self.mass @ (clever * direction * (endpoint.y - own_arm(nuisance.mean, self.treated)))


@pytest.fixture(scope="module")
def run():
    study = BiasedStudy()
    first = study.solve(study.criterion([e.initial.contrast for e in study.endpoints]), np.zeros(5))
    found = alternate(first, study.criterion, study.solve, study.endpoints, study.treated, gamma=1e-3, max_iter=10)
    return study, first, *found


def test_both_score_equations_hold_for_the_first_and_last_iterate(run):
    study, first, last, targeted, rounds = run
    assert 1 < rounds < 10
    for score in (first.score, last.score):
        for endpoint, nuisance, direction in zip(study.endpoints, targeted, (score, link(score, BETA)), strict=True):
            assert abs(study.score_equation(endpoint, endpoint.initial, direction)) > 1e-3
            assert abs(study.score_equation(endpoint, nuisance, direction)) < 1e-5


def test_most_of_the_plug_in_bias_goes(run):
    study, first, last, targeted, _ = run
    truth = study.criterion(study.contrasts)
    plug_in_bias = first.value - truth.value(first.score)
    targeted_bias = study.criterion([n.contrast for n in targeted]).value(last.score) - truth.value(last.score)
    assert abs(plug_in_bias) > 0.1
    assert abs(targeted_bias) < 0.1 * abs(plug_in_bias)
    assert truth.value(last.score) < truth.value(first.score)


def test_fluctuation_survives_identical_directions_and_no_events():
    study = BiasedStudy(n=300)
    endpoint = Observed(np.zeros(300), study.endpoints[1].initial)
    directions = study.hull.values[[1, 1, 1]] + 1e-13 * study.hull.values[2]
    nuisance = fluctuate(endpoint, study.treated, directions, study.mass)
    assert np.isfinite(nuisance.mean).all()
    assert abs(study.score_equation(endpoint, nuisance, directions[0])) < 1e-5


def test_a_whole_study_with_alternating_targeting():
    scenario = SCENARIOS["linear"]
    result = primum.learn(simulate(scenario, 3000, 4), scenario.study() | {"targeting": "alternating", "max_iter": 2})
    population = Population(scenario, 5000)
    treat = result.policy.predict(population.covariates).recommend
    assert population.gain(treat) > 0.8 * population.best_gain
    assert {cell["rounds"] for cell in result.summary["grid"]} <= {1, 2}
    assert all(cell["converged"] for cell in result.summary["grid"])
