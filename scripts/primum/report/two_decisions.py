"""The report of a study with two decisions."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Cohort
from primum.data.encoding import Encoding, Input
from primum.design import Result
from primum.report import checks
from primum.report.canvas import Panel, panel
from primum.report.check_plots import draw_balance
from primum.report.diagnostics import balance_of
from primum.report.diagrams import draw_design
from primum.report.groups import Patients, sample_of
from primum.report.headline import Terms, frontier_panels, opening
from primum.report.page import Page
from primum.report.portrait import portrait_of
from primum.report.rule_plots import draw_forest, draw_map
from primum.report.scrutiny import MOST_HARMS_DRAWN
from primum.smart.evidence import ESTIMATORS, Coefficient, Evidence, Interval, RegimeValue
from primum.smart.policy import LinearRule, SmartPolicy
from primum.smart.trial import history_of, inputs_of
from primum.study.settings import Study
from primum.summary import Candidate

MOST_REGIMES_DRAWN = 12
MOST_TERMS_SHOWN = 16
STAGES = "First decision", "Second decision"


def page_of(cohort: Cohort, study: Study, result: Result) -> Page:
    summary, evidence, policy = result.summary, result.evidence, result.policy
    assert isinstance(policy, SmartPolicy)
    facts = opening(cohort, study, summary, evidence.path, evidence.delivered)
    terms, key, policies = facts["terms"], facts["key"], summary["policies"]
    marks = (
        {"The rules" if evidence.delivered else "Best rules found": Candidate.of(policies[key], True)} if key else {}
    )
    if "unconstrained" in policies:
        marks["Ignoring the limits"] = Candidate.of(policies["unconstrained"], False)
    names = {regime.name: regime_name(regime, evidence.delivered, key) for regime in evidence.regimes}
    found, balance = scrutinise(cohort, study, result)
    figures = {
        "design": [design_panel(evidence, study)],
        "rules": rule_panels(cohort, study, policy),
        "frontier": frontier_panels(evidence.path, marks, terms),
        "regimes": regime_panels(evidence.regimes, names, terms),
        "effects": effect_panels(evidence.coefficients, terms),
        "arms": balance,
    }
    best = next(regime for regime in evidence.regimes if regime.name == evidence.best_embedded)
    lead = next(d for d in evidence.differences if (d.regime, d.versus) == (evidence.regimes[-1].name, best.name))
    facts |= {"checks": found, "evidence": evidence, "names": names, "best": best, "lead": lead.gain["augmented_ipw"]}
    return Page("two_decisions.html", facts | {"models": effect_models(evidence.coefficients)}, figures)


def regime_name(regime: RegimeValue, delivered: bool, key: str | None) -> str:
    if regime.kind == "learned":
        return (
            "The learned rules" if delivered else "Learned rules, withheld" if key else "Learned, ignoring the limits"
        )
    return regime.name


def design_panel(evidence: Evidence, study: Study) -> Panel:
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for cell in evidence.cells:
        counts[cell.first]["not randomised" if cell.second is None else cell.second] = cell.patients
    headings = [stage.treatment.column for stage in study.stages]
    return panel("design", "The patients on each path through the trial", draw_design, counts, headings)


def rule_panels(cohort: Cohort, study: Study, policy: SmartPolicy) -> list[Panel]:
    """Each rule among those who face it: at the second decision, those who had the recommended first treatment."""
    (first, second), history = cohort.decisions, history_of(cohort, study)
    given = policy.treatment_feature
    inputs = inputs_of(cohort) | {
        given.column: Input(column=given.column, kind="text", features=(given,), levels=first.arms)
    }
    followed = (policy.first.score(history, len(cohort)) > 0) == (first.treated == 1)
    faced = (policy.first, first.randomised), (policy.second, second.randomised & followed)
    panels = []
    for index, (rule, eligible) in enumerate(faced):
        read = dict.fromkeys(factor.feature.column for term in rule.terms for factor in term)
        if not read:
            continue
        encoding = Encoding(tuple(inputs[column] for column in read))
        rows = sample_of(eligible, width=len(encoding.features))
        x = np.column_stack([history[feature][rows] for feature in encoding.features])

        def decide(x: Floats, rule: LinearRule = rule, encoding: Encoding = encoding) -> Bools:
            return rule.score(dict(zip(encoding.features, x.T, strict=True)), len(x)) > 0

        if portrait := portrait_of(Patients(encoding, x, cohort.sampling.weight[rows]), decide):
            title = f"Share given {study.stages[index].treatment.column} = {cohort.decisions[index].arms[1]}"
            panels.append(panel(f"rule-{index + 1}", title, draw_map, portrait.decision_map, title))
    return panels


def scaled(interval: Interval, factor: float) -> list[float]:
    return [factor * interval.estimate, factor * interval.low, factor * interval.high]


def regime_panels(regimes: Sequence[RegimeValue], names: dict[str, str], terms: Terms) -> list[Panel]:
    shown = [regimes[-1], *regimes[:-1]][:MOST_REGIMES_DRAWN]
    gains = {
        names[regime.name]: {label: scaled(regime.gain[name], terms.gain.factor) for name, label in ESTIMATORS.items()}
        for regime in shown
    }
    panels = [panel("regimes-gain", "Each regime's gain, by estimator", draw_forest, gains, terms.gain.axis)]
    for index, harm in enumerate(terms.harms[:MOST_HARMS_DRAWN], start=1):
        risks = {names[regime.name]: {"": scaled(regime.added_risk[harm.name], harm.factor)} for regime in shown}
        data = risks, harm.axis, "", harm.factor * terms.caps[harm.name]
        panels.append(panel(f"regimes-harm-{index}", f"Each regime's added {harm.name}", draw_forest, *data))
    return panels


def effect_models(coefficients: Sequence[Coefficient]) -> dict[tuple[str, int], list[Coefficient]]:
    """By endpoint and stage; of a long model, the intercept and the clearest terms."""
    models = defaultdict(list)
    for coefficient in coefficients:
        models[coefficient.endpoint, coefficient.stage].append(coefficient)
    for intercept, *terms in list(models.values()):
        clearest = sorted(terms, key=lambda term: -abs(standardised(term.effect)[0]))[: MOST_TERMS_SHOWN - 1]
        models[intercept.endpoint, intercept.stage] = [intercept, *(term for term in terms if term in clearest)]
    return dict(models)


def standardised(effect: Interval) -> list[float]:
    return scaled(effect, 1 / effect.se if effect.se > 0 else 0)


def effect_panels(coefficients: Sequence[Coefficient], terms: Terms) -> list[Panel]:
    panels = []
    for (endpoint, stage), (_, *modifiers) in effect_models(coefficients).items():
        if endpoint == terms.gain.name and modifiers:
            rows = {modifier.term: {"": standardised(modifier.effect)} for modifier in modifiers}
            data = rows, "Coefficient, in standard errors", STAGES[stage - 1]
            panels.append(panel(f"effects-{stage}", f"What changes the effect at stage {stage}", draw_forest, *data))
    return panels


def scrutinise(cohort: Cohort, study: Study, result: Result) -> tuple[list[checks.Check], list[Panel]]:
    evidence = result.evidence
    stages = list(zip(cohort.decisions, evidence.propensities, strict=True))
    chances = np.concatenate([propensity[decision.randomised] for decision, propensity in stages])
    found, panels = [checks.check_overlap(result.summary["unsupported_rows"] / len(cohort), chances)], []
    for index, (decision, propensity) in enumerate(stages):
        if balance := balance_of(decision, propensity, decision.randomised, cohort.sampling.weight):
            title = f"Balance at the {STAGES[index].lower()}"
            found.append(checks.check_balance(balance, title))
            panels.append(panel(f"balance-{index + 1}", title, draw_balance, balance, STAGES[index]))
    found.append(checks.Check("Effect models", not evidence.disagreement.flagged, evidence.disagreement.message))
    return [*found, *checks.check_events(cohort, study), checks.check_rows(result.summary)], panels
