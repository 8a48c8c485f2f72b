"""Columns, levels and arms in the user's own words."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from primum.data.encoding import Feature, Input
from primum.policies.terms import Factor, Term
from primum.report.words import exact
from primum.study.settings import Arm, Label
from primum.study.wording import fold

SPELLINGS = {"yes": ("y", "1", "true"), "no": ("n", "0", "false")}
DEGREES = "low", "medium", "high", "standard", "full", "half", "brief", "intensive", "short", "long"


@dataclass(frozen=True)
class Names:
    labels: Mapping[str, Label]

    def told_apart(self, columns: Iterable[str]) -> "Names":
        """Those of the columns that share a name get their own after it. Files often cut long labels short."""
        names = {column: self.column(column) for column in columns}
        counts, labels = Counter(names.values()), dict(self.labels)
        for column, name in names.items():
            if counts[name] > 1 and name != column:
                labels[column] = replace(labels[column], name=f"{name} ({column})")
        return Names(labels)

    def column(self, column: str) -> str:
        return self.labels.get(column, Label()).name or column

    def unit(self, column: str) -> str:
        return self.labels.get(column, Label()).unit or ""

    def with_unit(self, column: str) -> str:
        return self.column(column) + (f" ({self.unit(column)})" if self.unit(column) else "")

    def level(self, column: str, level: str) -> str:
        given = self.labels.get(column, Label()).levels
        if level in given:  # case alone may tell levels apart, as with AA and Aa
            return given[level]
        words = {fold(code): text for code, text in given.items()}
        return next((words[code] for code in (fold(level), *SPELLINGS.get(level, ())) if code in words), level)

    def arm(self, column: str, arm: Arm) -> str:
        """Words that can follow "give": aspirin, no aspirin, placebo, low dose heparin, or RXHEP = L."""
        treatment, words = self.column(column), self.level(column, arm.name)
        labelled = dict.fromkeys(self.level(column, level) for level in arm.levels)
        if (
            labelled
            and not set(labelled) & set(arm.levels)
            and (len(labelled) == 1 or arm.name == "/".join(arm.levels))
        ):
            words = " or ".join(labelled)
        if fold(words) in ("yes", "no", "none"):
            treatment = "treatment" if fold(treatment) in ("treated", "treat", "trt", "arm") else treatment
            return treatment if fold(words) == "yes" else f"no {treatment}"
        if fold(words).removesuffix(" dose") in DEGREES or re.fullmatch(r"[\d.]+ ?[a-zµ/]+", fold(words)):
            return f"{words} {treatment.removesuffix(' dose') if fold(words) not in DEGREES else treatment}"
        return words if re.search(r"[^\W\d_]{2}|[^\0-\x7f]", words) else f"{treatment} = {words}"

    def term(self, term: Term) -> str:
        return " × ".join(map(self._factor, term))

    def _factor(self, factor: Factor) -> str:
        column, level = factor.feature.column, factor.feature.level
        level = None if level is None else self.level(column, level)
        named = Feature(column=self.column(column), kind=factor.feature.kind, level=level)
        return Factor(named, factor.operation, factor.constant).label

    def answers(self, item: Input, feature: Feature, threshold: float) -> tuple[str, str]:
        """The two sides of a tree's question, below and above. Where the study had blanks, they say where those go."""
        name = self.column(item.column)
        if feature.kind == "blank":
            return f"{name}: recorded", f"{name}: blank"
        if feature.level is None:
            cut = f"{exact(threshold)} {self.unit(item.column)}".strip()
            sides = [f"{name} ≤ {cut}", f"{name} > {cut}"]
        else:
            level = self.level(item.column, feature.level)
            others = [other for other in item.levels or ("no", "yes") if other != feature.level]
            rest = self.level(item.column, others[0]) if len(others) == 1 else f"anything but {level}"
            sides = [f"{name}: {rest}", f"{name}: {level}"]
        if any(other.kind == "blank" for other in item.features):
            sides[item.kind != "text" and item.fill > threshold] += ", or blank"
        return sides[0], sides[1]
