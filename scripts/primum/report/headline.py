"""What both designs say first: the terms of the question, the verdict, and the frontier behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from primum.data.cohort import Cohort
from primum.report.canvas import Panel, panel
from primum.report.outlook import outlook_of
from primum.report.rule_plots import draw_frontier
from primum.report.words import Scale, exact, joined, percent
from primum.smart.evidence import Interval
from primum.study.settings import Study
from primum.summary import Candidate


@dataclass(frozen=True)
class Terms:
    """What was asked."""

    gain: Scale
    caps: dict[str, float]
    budget: float
    confidence: float

    @staticmethod
    def of(summary: Mapping[str, Any]) -> "Terms":
        outcome = summary["outcome"]
        gain = Scale(outcome["name"], outcome["yes_no"], 1 if outcome["goal"] == "maximize" else -1)
        return Terms(gain, summary["caps"], summary["max_treated_share"], summary["confidence"])

    @property
    def harms(self) -> list[Scale]:
        return [Scale(name, is_harm=True) for name in self.caps]

    @property
    def level(self) -> str:
        return f"{exact(100 * self.confidence)}%"

    @property
    def limits(self) -> str:
        """Empty if there are none."""
        caps = [f"the cap{'s' * (len(self.caps) > 1)} on {joined(self.caps, 4)}"] if self.caps else []
        return joined(caps + ["the budget"] * (self.budget < 1))

    def within(self, entry: Mapping[str, Any]) -> bool:
        """Whether a policy's upper bounds, one-sided or two-sided, keep every limit."""
        tops = {name: r.high if isinstance(r, Interval) else r["upper"] for name, r in entry["added_risk"].items()}
        return entry["treated_share"] <= self.budget and all(tops[name] <= cap for name, cap in self.caps.items())


@dataclass(frozen=True)
class Headline:
    tone: str  # "go", "doubt" or "hold"
    title: str
    reason: str


def headline_of(summary: Mapping[str, Any], terms: Terms, delivered: bool, is_tree: bool) -> Headline:
    one = summary["design"] == "one_decision"
    rule, never = ("rule", "treating no one") if one else ("pair of rules", "never treating")
    within = f" stays within {terms.limits}" if terms.limits else ""
    if summary["verdict"] == "certified":
        claims = f"does better than {never}{' and' * bool(within)}{within}"
        title = advice(summary["policies"]["recommended"]["treated_share"]) if one else "Treat by the two rules below"
        return Headline("go", title, f"The {rule} {claims}, {'each ' * bool(within)}with {terms.level} confidence.")
    if summary["verdict"] == "nothing_certifiable":
        reason = f"The data cannot show that any {'tree' if is_tree else 'rule'} that treats someone{within}."
    else:
        reason = f"The best {rule} found{within}{', but' * bool(within)} may be no better than {never}."
    if delivered:
        reason += " It is delivered only because this study does not ask for proof of benefit."
        return Headline("doubt", "A rule with no proven benefit", reason)
    reason += " So treatment is recommended for no one. That alone is no proof that it fails."
    return Headline("hold", "No evidence to change current care", reason)


def advice(share: float) -> str:
    if share > 0.99:
        return "Treat everyone like the patients studied" if share > 1 - 1e-9 else "Treat nearly everyone"
    return f"Treat the {percent(share) if share >= 0.01 else 'few'} whom the rule selects"


def opening(
    cohort: Cohort, study: Study, summary: Mapping[str, Any], path: Sequence[Candidate], delivered: bool
) -> dict[str, Any]:
    """The facts that the templates of both designs share."""
    terms, policies = Terms.of(summary), summary["policies"]
    key = "recommended" if delivered else "candidate" if "candidate" in policies else None
    withheld = policies[key]["gain"] if key else None
    cluster = cohort.sampling.cluster
    return {
        "study": study,
        "summary": summary,
        "terms": terms,
        "headline": headline_of(summary, terms, delivered, study.rule == "tree"),
        "delivered": delivered,
        "key": key,  # of the learned rule among the policies
        "outlook": outlook_of(path, withheld, terms.caps, terms.budget, len(cohort)),
        "arms": [decision.arms for decision in cohort.decisions],
        "randomised": all(decision.probability is not None for decision in cohort.decisions),
        "clusters": None if cluster is None else int(cluster.max()) + 1,
    }


def frontier_panels(path: Sequence[Candidate], marks: Mapping[str, Candidate], terms: Terms) -> list[Panel]:
    """One for each limit."""
    limits: dict[str, tuple[Scale | None, float]] = {
        f"frontier-{index}": (harm, terms.caps[harm.name]) for index, harm in enumerate(terms.harms, start=1)
    }
    if terms.budget < 1:
        limits["frontier-budget"] = None, terms.budget
    panels = []
    for name, (harm, limit) in limits.items() if path else ():
        description = f"Gain against {harm.name if harm else 'the share treated'}"
        panels.append(panel(name, description, draw_frontier, path, marks, terms.gain, harm, limit))
    return panels
