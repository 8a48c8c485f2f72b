"""What a run will make, and where.

Each step writes into a folder named by a digest of all that shapes it: the tables, the layers of code that it runs, and
the settings that it reads. A file that exists is therefore right, whatever its date and whoever started the run.
"""

import hashlib
import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from primum.data.sources import files_read
from primum.study.study_file import StudyFile, parse_study_file
from primum.workflow.ownership import STATE, file_digest

PACKAGE = Path(__file__).resolve().parents[1]
KEY_LENGTH = 16
LIBRARIES = ("formulaic", "highspy", "lightgbm", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")

# The code that each key adds to the one before it.
MODEL_CODE = ("__init__.py", "engine.py", "workflow", "study", "data", "policies", "estimate")
GRID_CODE = ("search",)
RESULT_CODE = ("certify", "summary")
REPORT_CODE = ("report",)

# The settings that a step does not read. Any other counts, so a new setting is safe before it is listed here.
NOT_FOR_GRID = frozenset({"require_benefit", "labels", "title"})
NOT_FOR_MODELS = NOT_FOR_GRID.union(
    {"caps", "budgets", "confidence", "betas", "lambdas", "targeting", "gamma", "max_iter", "tree_depth", "search"}
)


@dataclass(frozen=True, kw_only=True)
class Keys:
    models: str  # and the cohort
    grid: str
    result: str
    delivery: str


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that a job knows of its run. It never opens the study file, which may since have been edited."""

    settings: dict[str, Any]
    digests: dict[str, str]  # of each file that the study reads, by its path
    keys: Keys

    @cached_property
    def source(self) -> StudyFile:
        return parse_study_file(self.settings)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def read(path: Path) -> "Plan":
        content = json.loads(path.read_text(encoding="utf-8"))
        return Plan(**content | {"keys": Keys(**content["keys"])})


def plan_file(key: str) -> str:
    """A job reads the plan under its own key, so a new cap does not change the command that fits the models."""
    return f"{STATE}/plans/{key}.json"


def delivery_folder(key: str) -> str:
    """Holds the results until they are whole, and a receipt for each job that delivered."""
    return f"{STATE}/delivery/{key}"


def make_plan(source: StudyFile, environment: str = "") -> Plan:
    """`environment` describes the conda environment, where the jobs have one."""
    files = files_read(source)
    digests = {str(path): file_digest(path) for path in files}

    def key(earlier: object, code: Collection[str], unread: Collection[str] = ()) -> str:
        settings = [getattr(source.study, field.name) for field in fields(source.study) if field.name not in unread]
        return digest((earlier, code_digests(code), settings))

    # The suffix and the options decide how the same bytes are read.
    tables = [(path.suffixes, digests[str(path)]) for path in files], source.options
    models = key((tables, environment, [*map(version, LIBRARIES)]), MODEL_CODE, NOT_FOR_MODELS)
    grid = key(models, GRID_CODE, NOT_FOR_GRID)
    result = key(grid, RESULT_CODE)
    keys = Keys(models=models, grid=grid, result=result, delivery=key(result, REPORT_CODE))
    return Plan(settings=source.settings, digests=digests, keys=keys)


def code_digests(parts: Collection[str]) -> list[str]:
    paths = [path for part in parts for path in (PACKAGE / part, *(PACKAGE / part).rglob("*"))]
    return sorted(file_digest(path) for path in paths if path.is_file() and "__pycache__" not in path.parts)


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:KEY_LENGTH]
