"""Treatment rules under a cap on harm, with honest confidence bounds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from primum.study.errors import StudyError

if TYPE_CHECKING:
    from primum.engine import learn
    from primum.evaluation import evaluate
    from primum.policies.policy_file import load_policy

__version__ = "0.2.0"
__all__ = ["StudyError", "evaluate", "learn", "load_policy"]

# Imported on first use: every workflow job starts here, and most need little of the package.
_HOMES = {"evaluate": "evaluation", "learn": "engine", "load_policy": "policies.policy_file"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'primum' has no attribute {name!r}")
    return getattr(import_module(f"primum.{_HOMES[name]}"), name)
