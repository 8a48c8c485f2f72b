"""The report of a study with one decision."""

from collections.abc import Mapping
from typing import Any

from scipy.special import stdtrit

from primum.data.arrays import Floats
from primum.data.cohort import Cohort
from primum.design import Result
from primum.report.canvas import Panel, panel
from primum.report.check_plots import draw_choice, draw_grid, draw_histogram
from primum.report.diagrams import draw_tree, treated_branches
from primum.report.groups import Patients, histogram_of, sample_of
from primum.report.headline import Terms, frontier_panels, opening
from primum.report.page import Page
from primum.report.portrait import Portrait, portrait_of
from primum.report.rule_plots import draw_drivers, draw_map
from primum.report.scrutiny import MOST_HARMS_DRAWN, scrutinise
from primum.single.evidence import Evidence, Frontier
from primum.study.settings import Study
from primum.summary import Candidate


def page_of(cohort: Cohort, study: Study, result: Result) -> Page:
    summary, evidence, policies = result.summary, result.evidence, result.summary["policies"]
    path = path_of(evidence.frontiers[0], study)
    facts = opening(cohort, study, summary, path, delivered=policies["recommended"]["treated_share"] > 0)
    terms, key = facts["terms"], facts["key"]
    marks = {"The rule" if facts["delivered"] else "Best rule found": Candidate.of(policies[key], True)} if key else {}
    marks["Treating everyone"] = Candidate.of(policies["treat_all"], False)
    tree, portrait = summary.get("tree"), rule_portrait(cohort, evidence) if key else None
    checks, figures = scrutinise(cohort, study, result, terms, policies[key]["treated_share"] if key else None)
    figures |= {
        "frontier": frontier_panels(path, marks, terms),
        "tree": [panel("tree", "The rule as a tree", draw_tree, tree, *facts["arms"])] if tree else [],
        "whom": portrait_panels(portrait) if portrait else [],
        "densities": density_panels(evidence, terms, has_score=bool(key and not tree)),
        "grid": grid_panels(result, terms),
    }
    margin = float(stdtrit(cohort.sampling.dof, (1 + study.confidence) / 2))
    facts |= {
        "portrait": portrait,
        "branches": treated_branches(tree) if tree else None,
        "checks": checks,
        "fixed": {name: two_sided(policies[name], margin) for name in ("unconstrained", "treat_all")},
        "rule_inputs": evidence.candidate.rule_inputs,
    }
    return Page("one_decision.html", facts, figures)


def path_of(frontier: Frontier, study: Study) -> list[Candidate]:
    risks = dict(zip((event.name for event in study.adverse_events), frontier.added_risks, strict=True))
    return [
        Candidate(
            frontier.gain.entry(index, study.confidence),
            {name: risk.entry(index, study.confidence) for name, risk in risks.items()},
            float(frontier.treated_share[index]),
            bool(passed),
        )
        for index, passed in enumerate(frontier.passed)
    ]


def two_sided(entry: Mapping[str, Any], margin: float) -> dict[str, Any]:
    """A policy's entry with the usual intervals, `margin` standard errors to each side."""

    def interval(bounds: Mapping[str, float]) -> dict[str, float]:
        estimate, reach = bounds["estimate"], margin * bounds["se"]
        return {"estimate": estimate, "low": estimate - reach, "high": estimate + reach}

    risks = {name: interval(risk) for name, risk in entry["added_risk"].items()}
    return {"gain": interval(entry["gain"]), "added_risk": risks, "treated_share": entry["treated_share"]}


def rule_portrait(cohort: Cohort, evidence: Evidence) -> Portrait | None:
    decision, rule = cohort.decisions[0], evidence.candidate
    positions = decision.encoding.positions(rule.rule_inputs)
    rows = sample_of(evidence.supported, width=len(positions))
    x = decision.x[rows[:, None], positions]
    patients = Patients(decision.encoding.only(rule.rule_inputs), x, cohort.sampling.weight[rows])
    return portrait_of(patients, lambda x: rule.score(x) > rule.threshold)


def portrait_panels(portrait: Portrait) -> list[Panel]:
    return [
        panel("drivers", "The inputs that drive the rule", draw_drivers, portrait.drivers),
        panel("decision-map", "The share treated in each cell", draw_map, portrait.decision_map, "Share treated"),
    ]


def density_panels(evidence: Evidence, terms: Terms, has_score: bool) -> list[Panel]:
    rows, gain, panels = sample_of(evidence.supported), terms.gain, []
    treat, (outcome, *harms) = evidence.recommend[rows], (n.take(rows).contrast for n in evidence.nuisances)
    groups = {name: group for name, group in (("Treated by the rule", treat), ("Not treated", ~treat)) if group.any()}

    def add(name: str, values: Floats, axis: str, title: str, threshold: float | None = None) -> None:
        if histogram := histogram_of(values, list(groups.values()), threshold):
            data = histogram, list(groups), axis, title, threshold
            panels.append(panel(f"density-{name}", title, draw_histogram, *data))

    unit = "per 1,000 treated" if gain.yes_no else "by this much if treated"
    add("gain", gain.factor * outcome, f"{gain.name}: {gain.direction(1)} {unit}", "Predicted gain, Δμ")
    for index, (harm, risks) in enumerate(zip(terms.harms[:MOST_HARMS_DRAWN], harms, strict=False), start=1):
        add(f"harm-{index}", harm.factor * risks, f"{harm.name}: more per 1,000 treated", "Predicted added risk, Δν")
    if has_score:
        add("score", evidence.score[rows], "ψ", "The rule's score, ψ", evidence.candidate.threshold)
    return panels


def grid_panels(result: Result, terms: Terms) -> list[Panel]:
    """The choices on the grid are marked whether or not they were delivered. A tree is not on the grid."""
    policies = result.summary["policies"]
    chosen = {
        "recommended": policies.get("flexible") or policies.get("candidate") or policies["recommended"],
        "smooth": policies.get("smooth_candidate") or policies["smooth"],
    }
    return [
        panel("grid-cells", "The share treated at each β and λ", draw_grid, result.summary["grid"], chosen),
        panel("grid-choice", "Held-out gain against λ", draw_choice, result.evidence.frontiers, chosen, terms.gain),
    ]
