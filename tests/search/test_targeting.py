import numpy as np
import pytest
from scipy.special import expit

import primum
from primum.data.history import History
from primum.data.sampling import Sampling
from primum.estimate.endpoint import Endpoint
from primum.estimate.quantities import Quantity, ever_given
from primum.estimate.scores import Scorer
from primum.estimate.stage import Stage
from primum.policies.link import link
from primum.search.pluc.criterion import Criterion
from primum.search.pluc.frank_wolfe import Hull, minimise
from primum.search.pluc.problem import ConstrainedProblem
from primum.search.pluc.targeting import alternate, comparison_of, fluctuate
from primum.search.training import Training
from primum.simulate import SCENARIOS, Population
from primum.study.study_file import parse_study

BETA, MULTIPLIER = 0.25, 3.0
STUDY = parse_study(SCENARIOS["plain"].study() | {"gamma": 1e-3, "max_iter": 10})


class BiasedStudy:
    """A right propensity, with a benefit that the models overstate and a harm that they understate."""

    def __init__(self, n=20_000, events=True):
        rng = np.random.default_rng(3)
        x = rng.standard_normal((2, n))
        propensity, ones = expit(0.6 * x[0]), np.ones((2, n))
        arm, chance = rng.binomial(1, propensity), np.array([1 - propensity, propensity])
        stage = Stage(history=History((), x.T), due=ones[0] > 0, arm=arm, open=ones > 0, chance=chance)

        def arms(usual, effect):
            return expit(np.array([usual, usual + effect]))

        truth = arms(0.3 * x[1], 0.6 + x[0]), arms(x[1] / 2 - 2, 1.2 + 0 * x[0])
        wrong = arms(0 * x[1], 1.2 + 2 * x[0]), arms(x[1] / 2 - 1.5, 0.3 + 0 * x[0])
        quantities = [
            Quantity(
                Endpoint(values=1.0 * events * rng.binomial(1, stage.own(mean)), means=(model,), seen=ones), (0, 1)
            )
            for mean, model in zip(truth, wrong, strict=True)
        ]
        scorer = Scorer((stage,), (*quantities, Quantity(ever_given([stage], STUDY, None))), Sampling(ones[0]))
        training = Training(scorer=scorer, inputs=(), terms=(), limits=np.ones(1), confidence=0.95, size=n, seed=0)
        benefit, cost = map(stage.contrasts, wrong)
        self.problem = ConstrainedProblem(
            training=training, benefit=benefit, cost=cost, shares=np.ones(1), allowance=0, open=ones > 0
        )
        self.contrasts, self.mass = [stage.contrasts(mean)[1] for mean in truth], training.mass
        self.hull = Hull(np.vstack([np.ones(n), np.tanh(x), np.tanh(x / 2 + 1)]), self.mass)

    def criterion(self, benefit, cost):
        return Criterion(benefit, MULTIPLIER * cost, 0.0, BETA, self.mass)

    def solve(self, criterion, start):
        return minimise(criterion, start, self.hull, 1e-9)

    def score_equation(self, comparison, mean, direction):
        return self.mass @ (direction * (comparison.had * comparison.clever * (comparison.y - mean)).sum(axis=0))


@pytest.fixture(scope="module")
def run():
    study = BiasedStudy()
    first = study.solve(study.criterion(study.problem.benefit[1], study.problem.cost[1]), np.zeros(5))
    return study, first, *alternate(first, study.criterion, study.solve, study.problem, 1, STUDY)


def test_both_score_equations_hold_for_the_first_and_last_iterate(run):
    study, first, last, _, rounds = run
    assert 1 < rounds < 10
    scores = np.array([first.score, last.score])
    for quantity, directions in enumerate((scores, link(scores, BETA))):
        comparison = comparison_of(study.problem, quantity, 1)
        targeted = fluctuate(comparison, directions, study.mass)
        for direction in directions:
            assert abs(study.score_equation(comparison, comparison.mean, direction)) > 1e-3
            assert abs(study.score_equation(comparison, targeted, direction)) < 1e-5


def test_most_of_the_plug_in_bias_goes(run):
    study, first, last, targeted, _ = run
    truth = study.criterion(*study.contrasts)
    plug_in_bias = first.value - truth.value(first.score)
    targeted_bias = targeted.value(last.score) - truth.value(last.score)
    assert abs(plug_in_bias) > 0.1
    assert abs(targeted_bias) < 0.1 * abs(plug_in_bias)
    assert truth.value(last.score) < truth.value(first.score)


def test_fluctuation_survives_identical_directions_and_no_events():
    study = BiasedStudy(n=300, events=False)
    comparison = comparison_of(study.problem, 1, 1)
    directions = study.hull.values[[1, 1, 1]] + 1e-13 * study.hull.values[2]
    targeted = fluctuate(comparison, directions, study.mass)
    assert np.isfinite(targeted).all()
    assert abs(study.score_equation(comparison, targeted, directions[0])) < 1e-5


def test_a_whole_study_with_alternating_targeting():
    scenario = SCENARIOS["linear"]
    result = primum.learn(scenario.draw(3000, 4), scenario.study() | {"targeting": "alternating", "max_iter": 2})
    population = Population(scenario, 5000)
    assert population.score(result.policy).gain > 0.8 * population.best_gain
    assert {cell["rounds"] for cell in result.summary["grid"]} <= {1, 2}
    assert all(cell["converged"] for cell in result.summary["grid"])
