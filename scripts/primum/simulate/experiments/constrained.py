"""The slides' experiment: estimated effects against true ones, and the learned policy against the oracle's."""

from typing import Any

import numpy as np

from primum import engine
from primum.data.arrays import Floats
from primum.policies.link import link
from primum.simulate import SCENARIOS, Population
from primum.study.study_file import parse_study

PATIENTS = 3000
NEW_PATIENTS = 10_000
DRAWN_BETA = 0.25
SCORES = np.linspace(-1, 1, 401)


def oracle(benefit: Floats, harm: Floats, beta: float, multiplier: float) -> Floats:
    """σ_β(ψ) for the ψ that minimises ψ² − 2 ψ Δμ + λ σ_β(ψ) Δν with the true effects, patient by patient."""
    score = SCORES[:, None]
    criterion = score**2 - 2 * score * benefit + multiplier * link(score, beta) * harm
    return link(SCORES[criterion.argmin(axis=0)], beta)


def run_trial(name: str, targeting: str, seed: int, population: Population, patients: int = PATIENTS) -> dict[str, Any]:
    """Numbers for the table, and arrays for the figures."""
    frame = SCENARIOS[name].draw(patients, seed)
    settings = SCENARIOS[name].study() | {"targeting": targeting, "seed": seed, "require_benefit": False}
    result, study = engine.learn(frame, settings), parse_study(settings)
    cohort = engine.prepare(frame, study)
    fit = engine.fit(cohort, study, engine.find_overlaps(cohort, study), 0)[0]
    estimated_benefit, estimated_harm = (np.diff(endpoint.means[0], axis=0)[0] for endpoint in fit.endpoints)
    true_benefit, harm = population.effects["outcome"][1], population.effects["harm"][1]
    benefit = true_benefit / np.ptp(frame["outcome"])  # the criterion sees the outcome on a scale from 0 to 1

    chosen = result.summary["policies"]["smooth"]
    chance = result.policy.predict(population.covariates)["probability"].to_numpy(float)
    best = oracle(benefit, harm, chosen["beta"], chosen["lambda"]) if "lambda" in chosen else np.zeros(len(harm))
    smooth, oracles = (population.truth(np.array([1 - treat, treat])) for treat in (chance, best))
    rule = population.score(result.policy)
    path = [cell for cell in result.summary["grid"] if cell["policy"] == "smooth" and cell["beta"] == DRAWN_BETA]
    return {
        "scenario": name,
        "targeting": targeting,
        "mean_chance": chance.mean(),
        "oracle_mean_chance": best.mean(),
        "distance_to_oracle": np.abs(chance - best).mean(),
        "gain": smooth.gain,
        "oracle_gain": oracles.gain,
        "added_risk": smooth.added["harm"],
        "over_cap": smooth.over_a_limit,
        "rule_gain": rule.gain,
        "rule_over_cap": rule.over_a_limit,
        "best_gain": population.best_gain,
        "estimated_benefits": estimated_benefit,
        "true_benefits": true_benefit,
        "estimated_harms": estimated_harm,
        "true_harms": harm,
        "chances": chance,
        "oracle_chances": best,
        "multipliers": [cell["multiplier"] for cell in path],
        "path_chances": [cell["treated_share"] for cell in path],
        "oracle_path_chances": [oracle(benefit, harm, DRAWN_BETA, cell["multiplier"]).mean() for cell in path],
    }


def run(name: str, targeting: str, seeds: range) -> list[dict[str, Any]]:
    population = Population(SCENARIOS[name], NEW_PATIENTS)
    return [run_trial(name, targeting, seed, population) for seed in seeds]
