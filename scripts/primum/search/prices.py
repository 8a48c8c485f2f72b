"""The price of each limit: the gain that one more unit of it would buy.

    maximise  gain   subject to   cost + z·√variance ≤ room, for each limit

The margin is replaced by its tangent at the present solution, z·se/2 + z·variance/(2·se), so a patient who would widen
the bound costs more. That leaves a linear programme over mixtures of policies, which is solved by column generation:
its prices suggest new policies, and those give new prices.
"""

from dataclasses import dataclass

import highspy
import numpy as np

from primum.data.arrays import Floats
from primum.estimate.folds import subsample
from primum.search.training import Training

MOST_ROWS = 600  # prices need few
FIRST_PRICES = np.array([0, 0.1, 0.3, 0.6, 1, 2, 5, 20])  # in units of the whole gain for the whole of a limit
NEARBY = np.array([0.75, 0.93, 1.0, 1.08, 1.35])
USUAL_MARGIN = 0.25
STEEPEST_TILT = 6.0
DEAREST = 50.0
ROUNDS_FOR_A_LIMIT = 3


@dataclass(frozen=True)
class PricedPlan:
    prices: Floats  # by limit; zero where it does not bind
    se: Floats  # of each limit's estimate, at the solution
    gain: float


def priced_effects(training: Training, se: Floats) -> tuple[Floats, ...]:
    """`training.effects`, with each cost raised by what that decision adds to the margin.

    Only with one decision is the variance a sum over decisions: that of the arm, plus that of the control.
    """
    if len(training.stages) > 1:
        return training.effects
    (effects,) = training.effects
    shape, tilt = effects[1:].shape, (training.z / se)[:, None, None]
    # At the bound a risk is tilted by e^x, up in an arm and down under control. That adds (e^x − 1 − x)/(x²/2) times
    # what the variance alone would, which is far more where one event weighs heavily.
    # The walk must first pass narrower policies, so x is that of one whose margin is a small part of the limit.
    x = training.z**2 * training.steps / (USUAL_MARGIN * training.unit[:, None])
    x = np.clip(x.reshape(shape), 1e-3, STEEPEST_TILT)
    x[:, 0] *= -1
    widening = tilt * training.noise.reshape(shape) / training.mass * (np.expm1(x) - x) / x**2
    surcharge = np.zeros(effects.shape)
    surcharge[1:, 1:] = widening[:, 1:] + widening[:, :1]
    return (effects + surcharge,)


def worth_at(effects: tuple[Floats, ...], prices: Floats) -> list[Floats]:
    """By stage, gain − Σ price · cost: for one vector of prices, or for each row of them."""
    weights = np.concatenate([np.ones((*prices.shape[:-1], 1)), -prices], axis=-1)
    return [np.tensordot(weights, by_quantity, 1) for by_quantity in effects]


def plan_for(training: Training, extra_room: Floats | float = 0.0) -> PricedPlan:
    """The best policy of any form, by the models' predictions. `extra_room` is in units of each limit."""
    training = training.take(subsample(np.arange(len(training.mass)), MOST_ROWS, training.seed))
    count, unit = len(training.limits), training.unit
    whole_gain = sum(training.mass @ np.abs(effects[0]).max(axis=0) for effects in training.effects) or 1.0
    trial_prices = np.outer(FIRST_PRICES, whole_gain / unit / max(count, 1))
    se = training.broad_se
    totals, variances = np.empty((0, 1 + count)), np.empty((0, count))
    for _ in range(ROUNDS_FOR_A_LIMIT * count or 1):
        chances = training.best_responses(worth_at(priced_effects(training, se), trial_prices))
        totals = np.vstack([totals, training.totals(chances)])
        variances = np.vstack([variances, training.variances(chances)])
        costs = totals[:, 1:] + training.z * variances / (2 * se)
        room = training.room + extra_room * unit - training.z * (se + training.least_se**2 / se) / 2
        mixture, prices = best_mixture(totals[:, 0] / whole_gain, costs / unit, room / unit)
        prices, se = prices * whole_gain / unit, np.sqrt(mixture @ variances + training.least_se**2)
        trial_prices = np.outer(NEARBY, prices)
    return PricedPlan(prices, se, float(mixture @ totals[:, 0]))


def best_mixture(gains: Floats, costs: Floats, room: Floats) -> tuple[Floats, Floats]:
    """Weights on the policies, which sum to at most 1, and each limit's price. Excess costs the dearest price."""
    policies, limits = costs.shape
    matrix = np.block([[costs.T, -np.eye(limits)], [np.ones(policies), np.zeros(limits)]])
    rows, columns = matrix.shape
    solver, every = highspy.Highs(), np.arange(columns, dtype=np.int32)
    solver.silent()
    solver.setOptionValue("presolve", "off")
    solver.setOptionValue("threads", 1)
    solver.addVars(columns, np.zeros(columns), np.full(columns, np.inf))
    solver.changeColsCost(columns, every, np.append(-gains, np.full(limits, DEAREST)))
    starts = np.arange(rows, dtype=np.int32) * columns
    solver.addRows(
        rows, np.full(rows, -np.inf), np.append(room, 1), matrix.size, starts, np.tile(every, rows), matrix.ravel()
    )
    solver.run()
    if (status := solver.getModelStatus()) != highspy.HighsModelStatus.kOptimal:
        raise RuntimeError(f"The prices of the limits could not be found: {solver.modelStatusToString(status)}")
    solution = solver.getSolution()
    return np.maximum(solution.col_value[:policies], 0), np.maximum(-np.array(solution.row_dual[:limits]), 0)
