"""The slides' experiment: estimated effects against true ones, and the learned policy against the oracle's."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Floats
from primum.engine import learn
from primum.policies.link import link
from primum.search.pluc.criterion import Criterion
from primum.simulate.one_decision import SCENARIOS, Population, simulate

PATIENTS = 3000
NEW_PATIENTS = 10_000
DRAWN_BETA = 0.25
SCORES = np.linspace(-1, 1, 401)


@dataclass(frozen=True)
class Trial:
    """One simulated study. Pairs hold what was learned, then the truth or the oracle's."""

    scenario: str
    targeting: str
    benefits: tuple[Floats, Floats]  # Δμ
    harms: tuple[Floats, Floats]  # Δν
    chances: tuple[Floats, Floats]  # of treatment, for the same new patients, at the chosen β and λ
    multipliers: Floats  # the path at DRAWN_BETA
    mean_chances: tuple[Floats, Floats]  # along it
    measures: dict[str, float]


def oracle(benefit: Floats, harm: Floats, beta: float, multiplier: float) -> Floats:
    """σ_β∘ψ for the ψ that minimises the criterion with the true effects, patient by patient."""
    criterion = Criterion(benefit, multiplier * harm, 0.0, beta, np.full(len(benefit), 1 / len(benefit)))
    return link(SCORES[criterion.terms(SCORES[:, None]).argmin(axis=0)], beta)


def run_trial(name: str, targeting: str, seed: int, population: Population, patients: int = PATIENTS) -> Trial:
    scenario = SCENARIOS[name]
    frame = simulate(scenario, patients, seed)
    result = learn(frame, scenario.study() | {"targeting": targeting, "seed": seed, "require_benefit": False})
    # The criterion sees the outcome on a scale from 0 to 1.
    benefit, (harm,) = population.benefit / np.ptp(frame["outcome"]), population.harms
    chosen = result.summary["policies"]["smooth"]
    decisions = result.policy.predict(population.covariates)
    learned, rule = decisions["probability"].to_numpy(float), decisions["recommend"].to_numpy(float)
    best = oracle(benefit, harm, chosen["beta"], chosen["lambda"]) if "lambda" in chosen else np.zeros(len(harm))
    path = [cell for cell in result.summary["grid"] if cell["policy"] == "smooth" and cell["beta"] == DRAWN_BETA]
    outcome_model, harm_model = result.evidence.nuisances
    return Trial(
        scenario=name,
        targeting=targeting,
        benefits=(outcome_model.contrast, np.array(population.benefit)),
        harms=(harm_model.contrast, harm),
        chances=(learned, best),
        multipliers=np.array([cell["multiplier"] for cell in path]),
        mean_chances=(
            np.array([cell["treated_share"] for cell in path]),
            np.array([oracle(benefit, harm, DRAWN_BETA, cell["multiplier"]).mean() for cell in path]),
        ),
        measures={
            "mean_chance": float(learned.mean()),
            "oracle_mean_chance": float(best.mean()),
            "distance_to_oracle": float(np.abs(learned - best).mean()),
            "gain": population.gain(learned),
            "oracle_gain": population.gain(best),
            "added_risk": float(population.spent(learned)[0]),
            "over_cap": float(population.spent(learned)[0] > scenario.caps[0]),
            "rule_gain": population.gain(rule),
            "rule_over_cap": float(population.spent(rule)[0] > scenario.caps[0]),
            "best_gain": population.best_gain,
        },
    )


def run(name: str, targeting: str, seeds: range) -> list[Trial]:
    population = Population(SCENARIOS[name], NEW_PATIENTS)
    return [run_trial(name, targeting, seed, population) for seed in seeds]
