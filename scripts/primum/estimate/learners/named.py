"""A scikit-learn estimator that the user names, as a member of the ensemble."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from primum.data.arrays import Floats, Ints
from primum.estimate.learners.problem import Member, Problem
from primum.study.errors import StudyError
from primum.study.settings import Learner


def fit_named(problem: Problem, learner: Learner) -> Member:
    """Fit on standardised covariates, the arm and their products."""
    from sklearn.base import is_classifier
    from sklearn.utils.validation import has_fit_parameter

    module, _, name = learner.estimator.rpartition(".")

    def design(rows: Ints, arm: Ints | int) -> Floats:
        z = problem.covariates.standardised[:, rows].T.astype(float)
        codes = [(np.broadcast_to(arm, len(rows)) == other)[:, None] - 0.5 for other in range(1, problem.arms)]
        return np.column_stack([z, *codes, *(z * code for code in codes)])

    @blaming(learner)
    def fit(half: Ints) -> Any:
        model = getattr(import_module(module), name)(**learner.params)
        if model.get_params().get("random_state", 0) is None:
            model.set_params(random_state=problem.seed)
        if is_classifier(model) and not (problem.binary and hasattr(model, "predict_proba")):
            raise ValueError("a classifier needs a yes/no endpoint and must give probabilities; name a regressor")
        weight = problem.sampling.weight[half]
        extra = {"sample_weight": weight} if has_fit_parameter(model, "sample_weight") else {}
        return model.fit(design(problem.rows[half], problem.arm[half]), problem.y[half], **extra)

    @blaming(learner)
    def predict(model: Any, rows: Ints, arm: int) -> Floats:
        x = design(rows, arm)
        values = model.predict_proba(x) @ model.classes_ if is_classifier(model) else model.predict(x).ravel()
        if not np.isfinite(values).all():
            raise ValueError("its predictions are not finite")
        return np.asarray(np.clip(values, 0, 1) if problem.binary else values)

    return partial(problem.cross_predict, [partial(predict, fit(half)) for half in problem.halves])


@contextmanager
def blaming(learner: Learner) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise StudyError(f"learners: {learner.estimator} could not be fitted: {cause}") from error
