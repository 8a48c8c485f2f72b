"""The learners that a study names. Only scikit-learn's estimators are ever imported: a study file must not run code."""

import json
import re
from collections.abc import Iterator
from importlib import import_module
from inspect import signature

from primum.study.settings import Study
from primum.study.wording import nearest, quote

BUILT_IN_LEARNERS = ("linear", "spline", "boosting")
SCIKIT_LEARN_CLASS = re.compile(r"sklearn(\.[a-z]\w*)+\.[A-Z]\w*")


def learner_name_faults(study: Study) -> Iterator[str]:
    for key, learners in vars(study.learners).items():
        for learner in learners:
            name = learner.estimator
            if name not in BUILT_IN_LEARNERS and not SCIKIT_LEARN_CLASS.fullmatch(name):
                yield (
                    f"`learners.{key}` has {quote(name)}. Use {', '.join(BUILT_IN_LEARNERS)}, or a scikit-learn class "
                    f"such as sklearn.ensemble.RandomForestRegressor.{nearest(name, BUILT_IN_LEARNERS)}"
                )
            if name in BUILT_IN_LEARNERS and learner.params:
                yield f"`learners.{key}`: {name} tunes itself, and takes no `params`."
            try:
                json.dumps(learner.params)
            except (TypeError, ValueError):
                yield f"`learners.{key}`: the `params` of {quote(name)} must be plain numbers, text or lists."


def learner_class_faults(study: Study) -> Iterator[str]:
    """These take scikit-learn to see, so they are sought only when the data are read."""
    for key, learners in vars(study.learners).items():
        for learner in (learner for learner in learners if SCIKIT_LEARN_CLASS.fullmatch(learner.estimator)):
            from sklearn.base import BaseEstimator

            module, _, name = learner.estimator.rpartition(".")
            try:
                estimator = getattr(import_module(module), name, None)
            except ImportError:
                estimator = None
            where = f"`learners.{key}`: {quote(learner.estimator)}"
            if not (
                isinstance(estimator, type) and issubclass(estimator, BaseEstimator) and hasattr(estimator, "predict")
            ):
                yield f"{where} is not a scikit-learn regressor or classifier."
                continue
            known = signature(estimator).parameters
            needed = [p for p in known.values() if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
            yield from (f"{where} needs `{p.name}` in its `params`." for p in needed if p.name not in learner.params)
            yield from (
                f"{where} has no parameter {quote(p)}.{nearest(p, known)}" for p in learner.params if p not in known
            )
