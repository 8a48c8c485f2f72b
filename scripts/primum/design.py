"""What the workflow and `primum.learn` need of a design: the same stages, in the same order.

Whatever passes between stages is made of frozen dataclasses, arrays, tuples, dicts with text keys and
scalars, so that it can be stored as Parquet.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from primum.study import Study

if TYPE_CHECKING:
    import pandas as pd

    from primum.cohort import Cohort
    from primum.encoding import Encoding
    from primum.intervals import Means
    from primum.origin import Origin


class Policy(Protocol):
    """A frozen dataclass of plain values, which `policy.json` holds field by field."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that `predict` reads."""

    @property
    def id(self) -> str | None: ...

    @property
    def baseline(self) -> "Encoding":
        """What the first decision reads."""

    @property
    def origin(self) -> "Origin": ...

    def predict(self, frame: "pd.DataFrame") -> "pd.DataFrame": ...


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    policy: Policy
    evidence: Any  # the design's own record of how it got there, for the report


class Design(Protocol):
    SOLVE_SETTINGS: tuple[str, ...]  # the fields of Study that `solve` reads, beyond those that shape the cohort

    def tasks(self, study: Study) -> list[str]:
        """Names, safe in a file name, of the jobs that `solve` does in each fold."""

    def fit(self, cohort: "Cohort", study: Study, fold: int) -> Any: ...

    def solve(self, cohort: "Cohort", study: Study, fit: Any, task: str) -> Any: ...

    def select(
        self, cohort: "Cohort", study: Study, fits: Sequence[Any], solved: Sequence[Mapping[str, Any]]
    ) -> Any: ...

    def refit(self, cohort: "Cohort", study: Study, fits: Sequence[Any], selection: Any) -> Result: ...

    def assess(self, cohort: "Cohort", study: Study, decisions: "pd.DataFrame") -> tuple[dict[str, "Means"], float]:
        """For a saved policy's `predict` on the cohort: the gain, added risks and treated share of `recommended`
        and any comparators, where there is overlap; and the share of patients whom it treats where there is none.
        """


def one_thread() -> AbstractContextManager[Any]:
    """Sums taken in one order give the same bytes on any number of cores."""
    from threadpoolctl import threadpool_limits

    import_module("primum.learners")  # the limit holds only for libraries that are already loaded
    return cast(AbstractContextManager[Any], threadpool_limits(1))


def design_of(study: Study) -> Design:
    package = "single" if len(study.stages) == 1 else "smart"
    return cast(Design, import_module(f"primum.{package}.stages"))
