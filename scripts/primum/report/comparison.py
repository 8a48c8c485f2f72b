"""The policies that the report sets side by side. Each stands once, with one set of figures."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import isclose
from typing import Any

from primum.estimate.scores import FEWEST_FOLLOWERS
from primum.report.question import Question
from primum.report.words import capital
from primum.study.settings import Study, WrittenRule
from primum.study.syntax import CONSTANT_CONDITIONS

ESTIMATORS = {
    "augmented_ipw": "Augmented IPW",
    "ipw": "Normalised IPW",
    "augmented_assisted": "Augmented assisted",
    "assisted": "Assisted",
}


@dataclass(frozen=True)
class Option:
    name: str
    entry: Mapping[str, Any]  # `gain`, `added_risk` and `treated_share`, as in the summary
    remark: str = ""
    chosen: bool = False  # only the delivered policy is
    for_all: bool = False  # one arm, or one sequence, for everyone
    gains: Mapping[str, Any] = field(default_factory=dict)  # a regime's, by estimator
    lead: Mapping[str, Any] | None = None  # the learned rule's gain less this one's, paired

    @property
    def thin(self) -> bool:
        """Too few patients followed it for any bound."""
        return bool(self.entry["too_few"] if "too_few" in self.entry else self.entry["followers"] < FEWEST_FOLLOWERS)

    @property
    def tells_shares(self) -> bool:
        """Whether the shares that it treats add anything to its name."""
        return not self.for_all or self.entry["treated_share"] < 0.9

    def same_as(self, other: "Option") -> bool:
        figures = [(o.entry["gain"]["estimate"], o.entry["gain"]["se"]) for o in (self, other)]
        return all(isclose(*pair, rel_tol=1e-9) for pair in zip(*figures, strict=True))


@dataclass(frozen=True)
class Comparison:
    rule: Option | None  # the learned one, delivered or not
    arms: list[Option]
    written: list[Option] = field(default_factory=list)
    embedded: list[Option] = field(default_factory=list)  # from the best
    others: list[Option] = field(default_factory=list)

    @property
    def plain(self) -> list[Option]:
        """Each arm for everyone; with several decisions, the best embedded regime other than the control."""
        return [option for option in self.embedded if option.entry["gain"]["estimate"]][:1] or self.arms

    @property
    def main(self) -> list[Option]:
        return distinct([*filter(None, [self.rule]), *self.plain]) + self.written

    @property
    def rest(self) -> list[Option]:
        return [option for option in distinct(self.others) if not any(map(option.same_as, self.main))]

    @property
    def first(self) -> list[Option]:
        """For the first screen: the rule and the plain choice that gains most."""
        return distinct([*filter(None, [self.rule]), *best_first(self.plain)])[:2]


def best_first(options: Iterable[Option]) -> list[Option]:
    return sorted(options, key=lambda option: (option.thin, -option.entry["gain"]["estimate"]))


def distinct(options: Iterable[Option]) -> list[Option]:
    kept: list[Option] = []
    for option in options:
        if not any(map(option.same_as, kept)):
            kept.append(option)
    return kept


def is_barred_for_some(entry: Mapping[str, Any], summary: Mapping[str, Any]) -> bool:
    """Whether a fixed policy leaves out more patients than those who get no recommendation at all."""
    return bool(entry["treated_share"] < 0.995 - summary["unsupported_rows"] / summary["rows"]["used"])


def arm_options(summary: Mapping[str, Any], question: Question) -> list[Option]:
    options = []
    for arm, entry in zip(question.fixed, summary["arms"].values(), strict=True):
        whom = "all who can have it" if is_barred_for_some(entry, summary) else "all"
        options.append(Option(capital(f"{arm} for {whom}"), entry, for_all=True))
    return options


def comparison_of(summary: Mapping[str, Any], question: Question, study: Study, delivered: bool) -> Comparison:
    policies, arms, rule = summary["policies"], arm_options(summary, question), None
    if entry := policies["recommended"] if delivered else policies.get("candidate"):
        name, for_all = "The rule" if delivered else "Best rule found", summary["fixed_arm"] is not None
        if for_all:
            name = arms[list(summary["arms"]).index(summary["fixed_arm"])].name
        rule = Option(name, entry, "" if delivered else "Not recommended.", chosen=delivered, for_all=for_all)

    smooth = "Gives each patient a chance of treatment"
    others = {
        "random": ("At random", "The rule's treatments in the rule's shares, to patients drawn at random."),
        "flexible": ("Flexible rule", "The best found that need not be a tree."),
        "smooth": ("Smooth policy", smooth + ("." if summary.get("smooth_verdict") == "certified" else "; unproven.")),
        "unconstrained": ("Ignoring the limits", "Whatever is predicted to gain most."),
    }
    if not delivered:
        del others["random"]
    if not question.limits:
        del others["unconstrained"]
    regimes = [regime_option(regime, summary, question, study) for regime in summary.get("regimes", ())]
    embedded = [option for option in regimes if option.entry["kind"] == "embedded"]
    return Comparison(
        rule,
        arms,
        written=[option for option in regimes if option.entry["kind"] == "written"],
        embedded=best_first(embedded),
        others=[
            Option(name, policies[key], remark)
            for key, (name, remark) in others.items()
            if key in policies and policies[key]["treated_share"] > 0
        ],
    )


def regime_option(regime: Mapping[str, Any], summary: Mapping[str, Any], question: Question, study: Study) -> Option:
    name, remark, learned = regime["name"], "", summary["regimes"][-1]["name"]
    leads = {
        pair["versus"]: pair["gain"]["augmented_ipw"] for pair in summary["differences"] if pair["regime"] == learned
    }
    if regime["kind"] == "written":
        rules = map(written_words, study.regimes[name], question.arms)
        remark = f"Your regime: {'. Then '.join(rules)}."
    if regime["kind"] == "embedded":
        words = {
            f"{stage.treatment.column} = {arm}": text
            for stage, arms in zip(study.stages, question.arms, strict=True)
            for arm, text in zip(stage.treatment.names, arms, strict=True)
        }
        codes = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        name = capital(re.sub(codes, lambda match: words[match[0]], name))
    entry = {**regime, "gain": regime["gain"]["augmented_ipw"]}
    for_all = regime["kind"] == "embedded"
    return Option(name, entry, remark, for_all=for_all, gains=regime["gain"], lead=leads.get(regime["name"]))


def written_words(rule: WrittenRule, arms: tuple[str, ...]) -> str:
    parts: list[str] = []
    for arm, condition in rule:
        constant = CONSTANT_CONDITIONS.get(condition.strip().casefold())
        if constant:
            return ", else ".join([*parts, arms[arm]])
        if constant is None:
            parts.append(f"{arms[arm]} if {condition}")
    return ", else ".join([*parts, arms[0]])
