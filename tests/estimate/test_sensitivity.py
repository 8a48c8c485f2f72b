import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from primum import engine
from primum.estimate.arms import options_of, stages_of
from primum.estimate.fit import cross_fitted
from primum.estimate.quantities import GAIN, quantities_of
from primum.estimate.scores import Scorer
from primum.estimate.sensitivity import sensitivity
from primum.study.study_file import parse_study

N = 20_000
STUDY = {
    "covariates": ["age", "weight", "noise"],
    "treatment": {"column": "treated"},
    "outcome": {"column": "outcome", "goal": "maximize"},
    "adverse_events": [{"column": "harm", "max_added_risk": 0.1}],
    "folds": 3,
}


def scored(frame, mapping):
    study = parse_study(mapping)
    cohort = engine.prepare(frame, study)
    overlaps, everyone = engine.find_overlaps(cohort, study), slice(None)
    fit = cross_fitted([engine.fit(cohort, study, overlaps, fold) for fold in range(study.folds)])
    stages = stages_of(cohort, options_of(cohort, study, overlaps), fit.chances, everyone)
    quantities = quantities_of(cohort, study, stages, fit.endpoints, everyone)
    return cohort, study, Scorer(tuple(stages), quantities, cohort.sampling)


def cohort_study(gain):
    """`weight` is the strongest confounder, though `age` says more of the outcome."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-1.7, 1.7, (N, 3)), columns=STUDY["covariates"])
    treated = rng.binomial(1, expit(0.1 * frame.age + 0.5 * frame.weight))
    outcome = rng.normal(0.6 * frame.age + 0.4 * frame.weight + gain * treated)
    return frame.assign(treated=treated, outcome=outcome, harm=rng.binomial(1, 0.05 + 0.1 * treated))


@pytest.fixture(scope="module")
def helpful():
    return scored(cohort_study(0.3), STUDY)


def test_the_strengths_match_a_short_independent_version(helpful):
    cohort, study, scorer = helpful
    policy = (cohort.histories[0].x[:, 0] > 0).astype(np.int64)
    found = sensitivity(cohort, study, scorer, scorer.chances_of([policy]))
    a, (g0, g1) = scorer.stages[0].arm, scorer.stages[0].chance
    for entry, quantity, limit, towards in (found["gain"], 0, 0, -1), (found["added_risk"]["harm"], 1, 0.1, 1):
        endpoint = scorer.quantities[quantity].endpoint
        untreated, treated = endpoint.means[0]
        residual, riesz = endpoint.values - np.where(a, treated, untreated), policy * (a / g1 - (1 - a) / g0)
        score = policy * (treated - untreated) + riesz * residual
        noise, spread = residual**2, 2 * policy * (1 / g0 + 1 / g1) - riesz**2
        largest = np.sqrt(noise.mean() * spread.mean())
        influence = (noise.mean() * spread + spread.mean() * noise) / (2 * largest)
        at_estimate, at_bound = (towards * r / np.sqrt(1 - r) for r in (entry["estimate"], entry["bound"]))
        assert score.mean() + at_estimate * largest == pytest.approx(limit, abs=1e-9)
        se = np.std(score + at_bound * influence) / np.sqrt(N)
        assert score.mean() + at_bound * largest + towards * 1.645 * se == pytest.approx(limit, abs=0.15 * se)


def test_the_strongest_covariate_has_the_strength_that_leaving_it_out_would_show(helpful):
    cohort, study, scorer = helpful
    strongest = sensitivity(cohort, study, scorer, scorer.chances_of([1]))["gain"]["strongest"]
    weight = np.linspace(-1.7, 1.7, 1001)
    e = expit(0.5 * weight)
    c = np.sqrt(0.4**2 * weight.var() * (np.mean(1 / (e * (1 - e))) / 4 - 1))
    assert strongest["column"] == "weight"
    assert strongest["strength"] / np.sqrt(1 - strongest["strength"]) == pytest.approx(c, rel=0.15)


@pytest.mark.parametrize("stages", [1, 2])
def test_a_planted_confounder_is_as_strong_as_the_gain_that_it_invents_needs(stages):
    """A hidden yes/no confounder, and no true gain. The bound is tight here, so the two strengths nearly agree."""
    rng = np.random.default_rng(1)
    hidden, frame = rng.choice([-1, 1], N), cohort_study(0).drop(columns="harm")
    frame["treated"] = rng.binomial(1, 0.5 + 0.15 * hidden)
    frame["outcome"] = rng.normal(frame.age + 0.3 * hidden)
    mapping = {"outcome": STUDY["outcome"], "folds": 3}
    first = {key: STUDY[key] for key in ("covariates", "treatment")}
    if stages == 2:
        frame["later"], frame["response"] = rng.binomial(1, 0.5, N), rng.normal(size=N)
        frame["outcome"] += frame.later * frame.response
        first = {"stages": [first, {"treatment": {"column": "later", "probability": 0.5}, "covariates": ["response"]}]}
    cohort, study, scorer = scored(frame, mapping | first)
    policy = scorer.chances_of([1, 0][:stages])
    entry = sensitivity(cohort, study, scorer, policy)["gain"]
    of_outcome, of_weights = 0.09 * 0.91 / (1 + 0.09 * 0.91), 0.09
    planted = np.sqrt(of_outcome * of_weights / (1 - of_weights))
    assert scorer.effects(policy, [GAIN])[GAIN].lower(0.95)[0] > 0
    assert entry["treatment"] == "treated"
    assert entry["bound"] / np.sqrt(1 - entry["bound"]) < planted
    assert entry["estimate"] / np.sqrt(1 - entry["estimate"]) == pytest.approx(planted, rel=0.15)


def test_a_cap_among_the_treated_is_as_robust_as_the_same_cap_spread_over_everyone(helpful):
    policy = (helpful[0].histories[0].x[:, 0] > 0).astype(np.int64)
    among = STUDY | {"adverse_events": [{"column": "harm", "max_added_risk": 0.1 / policy.mean(), "among": "treated"}]}
    spread, treated = (
        next(iter(sensitivity(*each, each[2].chances_of([policy]))["added_risk"].values()))["estimate"]
        for each in (helpful, scored(cohort_study(0.3), among))
    )
    assert treated == pytest.approx(spread, rel=1e-6)


def test_what_is_already_undone_needs_no_confounder_and_the_control_has_none_to_fear():
    cohort, study, scorer = scored(cohort_study(-0.3), STUDY)
    harmful = sensitivity(cohort, study, scorer, scorer.chances_of([1]))["gain"]
    assert (harmful["estimate"], harmful["bound"]) == (0, 0)
    assert sensitivity(cohort, study, scorer, scorer.control) == {"gain": None, "added_risk": {"harm": None}}
