"""The plots of a study's findings, in the units that the text uses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from primum.data.arrays import Floats, Ints
from primum.data.cohort import Cohort
from primum.estimate.noise import follows
from primum.report import plots
from primum.report.comparison import ESTIMATORS, Comparison, Option
from primum.report.drawing import ARM_COLOURS, BLUE, GREY, Dot, Line
from primum.report.groups import histogram_of, sample_of
from primum.report.page import Panel
from primum.report.plots import Span
from primum.report.question import Question
from primum.report.rules import ShownRule
from primum.report.words import Scale, capital, exact
from primum.study.settings import Study
from primum.summary.evidence import Evidence

MOST_HARMS_DRAWN = 3
MOST_REGIMES_DRAWN = 10
MOST_LINES = 8
DASHES = (), (5, 2), (1.5, 1.5), (6, 2, 1.5, 2)


def span(effect: Mapping[str, Any], factor: float) -> Span:
    """To the one-sided bounds, or to the ends of the interval where it has them."""
    low, high = (effect["lower"], effect["upper"]) if "lower" in effect else (effect["low"], effect["high"])
    estimate = effect["estimate"]
    return factor * estimate, factor * (estimate if low is None else low), factor * (estimate if high is None else high)


def frontiers(path: Sequence[Mapping[str, Any]], question: Question, comparison: Comparison) -> list[Panel]:
    """One for each cap, and for a budget on all arms."""
    gain, panels = question.gain, []
    marks = [option for option in comparison.main if not option.thin][:MOST_LINES]
    chosen = next((option.name for option in marks if option.chosen), None)
    if comparison.rule and any(map(comparison.rule.same_as, comparison.arms)):
        path = [candidate for candidate in path if not candidate["chosen"]]  # an arm for all need not lie on the path

    if not path:
        return []

    def add(name: str, harm: Scale | None, limit: tuple[str, float], across: str) -> None:
        def spans(entry: Mapping[str, Any]) -> tuple[Span, Span]:
            share = 100 * entry["treated_share"]
            cost = span(harm.of(entry), harm.factor) if harm else (share, share, share)
            return cost, span(entry["gain"], gain.factor)

        points = [(*spans(candidate), candidate["passed"]) for candidate in path]
        drawing = plots.frontier(points, {o.name: spans(o.entry) for o in marks}, chosen, limit, across, gain.axis)
        panels.append(Panel(f"frontier-{name}", f"Gain against {across}", drawing))

    for index, harm in enumerate(question.harms, start=1):
        add(str(index), harm, (f"Cap: {harm.limit}", harm.factor * (harm.cap or 0)), harm.axis)
    if (budget := question.budgets.get(None)) is not None:
        add("budget", None, (f"Budget: {exact(100 * budget)}%", 100 * budget), "Treated (%)")
    return panels


def forests(options: Sequence[Option], question: Question) -> list[Panel]:
    """Regimes under each estimator. Those that too few followed are left out."""
    options, gain = [option for option in options if not option.thin][:MOST_REGIMES_DRAWN], question.gain
    gains = {o.name: {name: span(o.gains[key], gain.factor) for key, name in ESTIMATORS.items()} for o in options}
    panels = [Panel("regimes-gain", "Each regime's gain, by estimator", plots.forest(gains, gain.axis))]
    for index, harm in enumerate(question.harms[:MOST_HARMS_DRAWN], start=1):
        risks = {option.name: {"": span(harm.of(option.entry), harm.factor)} for option in options}
        drawing = plots.forest(risks, harm.axis, harm.factor * (harm.cap or 0))
        panels.append(Panel(f"regimes-harm-{index}", f"Each regime's added {harm.name}", drawing))
    return panels if options else []


def rule_panels(rules: Sequence[ShownRule], question: Question) -> list[Panel]:
    """A tree is its own picture. Any other rule is drawn by the shares that it gives each arm."""
    panels = []
    for number, (rule, arms) in enumerate(zip(rules, question.arms, strict=True), start=1):
        if rule.printed and len(branches := rule.printed.branches) > 1:
            rows = [(b.depth, b.condition, "" if b.arm is None else f"{arms[b.arm]} ({b.share})") for b in branches]
            name = "tree" if len(rules) == 1 else f"tree-{number}"
            panels.append(Panel(name, "The rule as a tree", plots.outline(rows)))
        elif rule.description:
            name = "drivers" if len(rules) == 1 else f"rule-{number}"
            lead = f"Decision {number}, by " if len(rules) > 1 else "By "
            groups = {lead + driver: bands for driver, bands in rule.description.shares.items()}
            panels.append(Panel(name, "The share given each treatment", plots.shares(groups, arms)))
    return panels


def curve_panels(
    cohort: Cohort, study: Study, evidence: Evidence, question: Question, rule: Option | None
) -> list[Panel]:
    """For each time to an event: its curves, and those of what competes with it. `rule` is no fixed policy."""
    timed = [index for index, endpoint in enumerate(study.endpoints[: 1 + MOST_HARMS_DRAWN]) if endpoint.time]
    if not timed:
        return []
    from primum.estimate.curves import curves

    scorer, weights, pens = evidence.scorer(cohort, study), {}, {}
    for arm, name in enumerate([question.control, *question.fixed]):
        chances = scorer.chances_of([arm * (arm < stage.arms) for stage in evidence.stages])
        weights[capital(name)] = follows(evidence.stages, chances)[0]
        pens[capital(name)] = Line([], ARM_COLOURS[arm] if arm else GREY, 1.4, DASHES[1 + arm % 3] if arm else ())
    if rule is not None:
        weights[rule.name], pens[rule.name] = evidence.followed, Line([], BLUE, 2.4)

    panels = []
    for index in timed:
        found, scale, file = curves(cohort, study, index, weights), question.scales[index], file_name(index)
        ticks = {time: f"{time:,.4g}" if time < 1000 else f"{time:,.0f}" for time in found.risk_times}
        at_risk = {policy: curve.at_risk for policy, curve in found.policies.items()}
        unit = scale.period.partition(" ")[2]
        causes = [("event", file, scale.name)]
        if np.any([curve.competing for curve in found.policies.values()]):
            causes.append(("competing", f"{file}-competing", "a competing event"))
        for cause, name, title in causes:
            risks = {policy: 100 * np.array(getattr(curve, cause)) for policy, curve in found.policies.items()}
            series = {policy: ([*zip(found.times, risk, strict=True)], pens[policy]) for policy, risk in risks.items()}
            drawing, x, _ = plots.lines(series, capital(unit), f"Patients with {title} (%)", ticks)
            plots.add_at_risk(drawing, x, found.risk_times, at_risk)
            panels.append(Panel(f"curves-{name}", f"Cumulative incidence of {title}", drawing))
    return panels


def file_name(endpoint: int) -> str:
    return f"harm-{endpoint}" if endpoint else "outcome"


def histogram_panel(name: str, values: Floats, arm: Ints, arms: Sequence[str], across: str, title: str) -> list[Panel]:
    """Nothing where the values hardly vary."""
    histogram = histogram_of(values, [arm == index for index in range(len(arms))])
    if histogram is None:
        return []
    groups = {label: (100 * shares).tolist() for label, shares in zip(arms, histogram.shares, strict=True)}
    return [Panel(name, title, plots.histogram(histogram.edges.tolist(), groups, across, title))]


def densities(evidence: Evidence, question: Question) -> list[Panel]:
    """With one decision, the predicted effects of the arm that the rule gives most, and the rule's score for it."""
    (stage,), (recommended,), (arms,) = evidence.stages, evidence.recommended, question.arms
    arm = 1 + int(np.bincount(recommended, minlength=stage.arms)[1:].argmax())
    rows = sample_of(evidence.supported & stage.open[arm], stage.history)
    given, panels = recommended[rows], []
    for index, scale in enumerate(question.scales[: 1 + MOST_HARMS_DRAWN]):
        (mean,) = evidence.endpoints[index].means
        name, title = f"density-{file_name(index) if index else 'gain'}", f"Predicted effect of {arms[arm]}"
        panels += histogram_panel(
            name, scale.factor * (mean[arm, rows] - mean[0, rows]), given, arms, scale.axis, title
        )
    score = evidence.candidate.stages[0].rule.scores(stage.history.take(rows))[arm]
    if len(np.unique(score)) > 2:
        panels += histogram_panel("density-score", score, given, arms, "ψ", f"Score for {arms[arm]}")
    return panels


def grid_panels(summary: Mapping[str, Any], rule: Option) -> list[Panel]:
    """The share treated in each cell that was solved, along a logarithmic λ."""
    paths: dict[str, list[tuple[float, float]]] = {}
    for cell in summary.get("grid", ()):
        if cell["multiplier"] > 0:
            name = f"Smooth, β = {exact(cell['beta'])}" if cell["policy"] == "smooth" else "Flexible rule"
            paths.setdefault(name, []).append((float(np.log10(cell["multiplier"])), 100 * cell["treated_share"]))
    if not paths:
        return []
    pens = [Line([], BLUE, 2), *(Line([], ARM_COLOURS[index], 1, DASHES[index % 4]) for index in range(MOST_LINES))]
    series = {
        name: (points[:: 1 + len(points) // 200], pen) for (name, points), pen in zip(paths.items(), pens, strict=False)
    }
    drawing, x, y = plots.lines(series, "log10 of λ, the price of harm", "Treated (%)")
    if rule.chosen and rule.entry["lambda"] > 0:
        place = np.clip(np.log10(rule.entry["lambda"]), x.low, x.high)
        drawing.dots.append(Dot(x(place), y(100 * rule.entry["treated_share"]), radius=4))
        drawing.legend([("Chosen", drawing.dots[-1])])
    return [Panel("grid-cells", "The share treated at each β and λ", drawing)]
