"""Choose the atoms for a fold: those that between them can follow Δμ and each Δν.

Every β and λ then shares them, and Frank–Wolfe's search for the steepest atom is exact.
"""

import warnings
from collections.abc import Sequence

import lightgbm
import numpy as np
from sklearn.linear_model import orthogonal_mp_gram

from primum.data.arrays import Floats
from primum.data.encoding import Feature
from primum.data.history import History
from primum.estimate.learners.boosting import REPRODUCIBLE
from primum.policies.atoms import Atoms
from primum.policies.boxes import Box, nodes_of
from primum.search.pluc.slopes import candidate_slopes

MOST_PER_EFFECT = 24
TREES = 5  # for each effect
FAITHFUL = 0.003  # of an effect's variance may be left unexplained
SMOOTH_ENOUGH = 0.02  # and this much, before trees are worth growing


def choose_atoms(history: History, features: tuple[Feature, ...], effects: Sequence[Floats], mass: Floats) -> Atoms:
    """Each of `effects` is arms by patients, and is scaled by the arm whose effect varies most."""
    centred = [by_arm - (by_arm @ mass)[:, None] for by_arm in effects]
    targets = np.vstack([by_arm / (np.sqrt((by_arm**2 @ mass).max()) + 1e-9) for by_arm in centred])
    targets, x = targets[targets**2 @ mass > FAITHFUL], history.matrix(features)
    if len(targets) == 0 or not np.ptp(x, axis=0).any():
        return Atoms(features)
    slopes = candidate_slopes(x, targets, mass)
    atoms, residuals = pursue(Atoms(features, slopes), history, targets, mass)
    rough = residuals**2 @ mass > SMOOTH_ENOUGH
    if not rough.any():
        return atoms
    # Trees on the effect itself find its steps; trees on what the slopes left find its bumps.
    boxes = candidate_boxes(x, np.vstack([targets[rough], residuals[rough]]), mass)
    return pursue(Atoms(features, slopes, boxes), history, targets, mass)[0]


def candidate_boxes(x: Floats, targets: Floats, mass: Floats) -> tuple[Box, ...]:
    settings = REPRODUCIBLE | {
        "objective": "l2",
        "learning_rate": 0.8,
        "num_leaves": 8,
        "max_depth": 4,
        "min_data_in_leaf": max(10, len(x) // 200),
        "feature_pre_filter": False,
        "min_gain_to_split": FAITHFUL * len(x) / 4,
    }
    data = lightgbm.Dataset(x, targets[0], weight=mass * len(x), params=settings).construct()
    boxes: list[Box] = []
    for target in targets:
        booster = lightgbm.Booster(settings, data.set_label(target))
        for _ in range(TREES):
            booster.update()
        boxes += nodes_of(booster)
    return tuple(dict.fromkeys(boxes))


def pursue(pool: Atoms, history: History, targets: Floats, mass: Floats) -> tuple[Atoms, Floats]:
    """Orthogonal matching pursuit of each target; returns the atoms used and the residuals."""
    values = pool.values(history)
    values -= (values @ mass)[:, None]
    values *= np.sqrt(mass)
    gram = values @ values.T
    norm = np.sqrt(np.diag(gram)) + 1e-9
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended prematurely")  # the pool ran out
        products = values @ (targets * np.sqrt(mass)).T / norm[:, None]
        paths = [
            orthogonal_mp_gram(
                gram / np.outer(norm, norm), product, n_nonzero_coefs=min(MOST_PER_EFFECT, len(pool)), return_path=True
            ).reshape(len(pool), -1)
            for product in products.T
        ]
    coefficients = np.zeros((len(targets), len(pool)))
    for row, path, product in zip(coefficients, paths, products.T, strict=True):
        if path.size:
            explained = product @ path
            row[:] = path[:, np.argmax(explained >= explained[-1] - FAITHFUL)] / norm
    return pool.only(np.abs(coefficients).sum(axis=0) > 0), targets - coefficients @ values / np.sqrt(mass)
