"""Seeded folds and subsamples. They look at treatments and clusters, never at outcomes."""

import numpy as np

from primum.data.arrays import Floats, Ints


def assign_folds(strata: Floats | Ints, cluster: Ints | None, count: int, seed: int, repeat: int = 0) -> Ints:
    """Each patient's fold: whole clusters are dealt out in turn, in order of their mean stratum."""
    unit = np.arange(len(strata)) if cluster is None else np.unique(cluster, return_inverse=True)[1]
    size = np.bincount(unit)
    level = np.bincount(unit, strata) / size
    shuffled = np.random.default_rng([seed, repeat]).permutation(len(size))
    order = shuffled[np.argsort(np.round(level[shuffled]), kind="stable")]
    fold = np.empty(len(size), dtype=np.int64)
    fold[order] = np.arange(len(size)) % count
    return fold[unit]


def subsample(rows: Ints, most: int, seed: int) -> Ints:
    """At most this many of the rows, drawn at random and kept in order."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))
