"""What a run will make, and where.

Each stage writes into a folder named by a digest of all that shapes it: the data, the code, and the
settings that it reads. A file that exists is therefore right, whatever its date and whoever started the run.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path

from primum.design import design_of
from primum.study.settings import Study
from primum.study.study_file import StudyFile, label_catalog

PACKAGE = Path(__file__).resolve().parents[1]
LIBRARIES = ("formulaic", "highspy", "lightgbm", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")
KEY_LENGTH = 16

# Cleaning reads every setting but these, so that a new cap or a new β keeps the cohort and the fits.
AFTER_CLEANING = frozenset(
    {"caps", "max_treated_share", "confidence", "require_benefit", "betas", "lambdas"}
    | {"targeting", "gamma", "max_iter", "rule", "tree_depth"}
)


@dataclass(frozen=True, kw_only=True)
class Keys:
    cohort: str  # and the fits, which read no further setting
    solve: str
    result: str


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that a job knows of its run. It never opens the study file, which may since have been edited."""

    source: StudyFile
    data_digest: str
    tasks: tuple[str, ...]
    keys: Keys

    @property
    def study(self) -> Study:
        return self.source.study

    @property
    def folds(self) -> range:
        return range(self.study.folds)

    @property
    def delivery(self) -> str:
        """Holds the plan, the final files until they are whole, and a receipt for each job that delivered."""
        return f"delivery/{self.keys.result}"

    @property
    def file(self) -> str:
        return f"{self.delivery}/plan.parquet"

    @property
    def closing_line(self) -> str:
        return f"{self.delivery}/verdict.txt"


def make_plan(source: StudyFile, software: list[str]) -> Plan:
    study, design = source.study, design_of(source.study)
    every_setting = [field.name for field in fields(study)]
    data_digest = file_digest(source.data)

    def key(earlier: object, settings: Iterable[str]) -> str:
        values = [(name, getattr(study, name)) for name in settings]
        return hashlib.sha256(repr((earlier, values)).encode()).hexdigest()[:KEY_LENGTH]

    # The suffix decides how the same bytes are read.
    labels = (catalog := label_catalog(source.data)) and file_digest(catalog)
    origin = data_digest, labels, source.data.suffixes, source.options, software, code_digest()
    cohort = key(origin, (name for name in every_setting if name not in AFTER_CLEANING))
    solve = key(cohort, design.SOLVE_SETTINGS)
    return Plan(
        source=source,
        data_digest=data_digest,
        tasks=tuple(design.tasks(study)),
        keys=Keys(cohort=cohort, solve=solve, result=key(solve, every_setting)),
    )


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def code_digest() -> str:
    """Of the package's files, and of the versions of the libraries that compute."""
    files = [path for path in PACKAGE.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    parts = [*sorted(map(file_digest, files)), *map(version, LIBRARIES)]
    return hashlib.sha256(repr(parts).encode()).hexdigest()
