"""Simulated studies with known truth, for examples, tests, experiments and benchmarks."""

from primum.simulate import arms_and_limits, hard, one_decision, sequences
from primum.simulate.population import Population
from primum.simulate.scenario import Scenario

__all__ = ["SCENARIOS", "Population", "Scenario"]

SCENARIOS = one_decision.SCENARIOS | sequences.SCENARIOS | arms_and_limits.SCENARIOS | hard.SCENARIOS
