"""The hazard of one cause: h(t | x, a) = baseline(t, a) · exp(Σ β · term(x) · code(a) · code(piece of t)).

Each arm has Breslow's baseline, so arms need not be proportional, and with no term this is Nelson–Aalen. The β come
from Poisson regression on a few pieces of time, with the baseline as offset and the learners' empirical-Bayes penalties.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn import config_context
from sklearn.linear_model import PoissonRegressor

from primum.data.arrays import Bools, Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.learners.ridge import shrinkage

PIECES = 3  # of time, with equal numbers of events
FEWEST_EVENTS = 6  # with fewer, covariates are left out
NEGLIGIBLE = 0.1  # a term shrunk to less than this share of its estimate is left out
WIDEST_PRIOR = 2.0  # of a log hazard ratio, for one standard deviation of a term
LARGEST_LOG_RATIO = 8.0


@dataclass(frozen=True)
class Terms:
    values: Floats  # patients by terms, on about the same scale
    family: Ints  # 0 for the linear terms, which come first
    codes: Floats  # arms by codes, of which the first is all ones


@dataclass(frozen=True, kw_only=True)
class RiskSet:
    """Training patients, each at risk in the periods from `first` to `last`."""

    rows: Ints
    arm: Ints
    first: Ints
    last: Ints
    struck: Bools  # by this cause, in the last period
    sampling: Sampling


@dataclass(frozen=True, kw_only=True)
class Hazard:
    terms: Terms
    starts: Ints  # the first period of each piece, then K + 1
    slopes: Floats  # pieces by arms by terms
    baseline: Floats  # arms by periods 0…K

    def of(self, rows: Ints, arm: int) -> Floats:
        """Patients by periods 0…K."""
        return np.repeat(self.ratios(rows, arm), np.diff(self.starts), axis=1) * self.baseline[arm]

    def ratios(self, rows: Ints, arm: int) -> Floats:
        """Patients by pieces."""
        used = np.flatnonzero(self.slopes.any(axis=(0, 1)))
        linear = self.terms.values[rows[:, None], used] @ self.slopes[:, arm, used].T
        return np.asarray(np.exp(np.clip(linear, -LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)))


def fit_hazard(terms: Terms, risk_set: RiskSet, periods: int) -> Hazard:
    """First with proportional, linear terms; then, from that fit, with curves and changes over time as well."""
    exposure = Exposure(terms, risk_set, periods)
    slopes = np.zeros((len(exposure.starts) - 1, len(terms.codes), len(terms.family)))
    hazard = Hazard(terms=terms, starts=exposure.starts, slopes=slopes, baseline=np.empty(0))
    hazard, at_baseline, ratios = exposure.with_baseline(hazard)
    if risk_set.struck.sum() < FEWEST_EVENTS or len(terms.family) == 0:
        return hazard
    for flexible in (False, True):
        prior = exposure.priors(at_baseline * ratios, np.log(ratios), flexible=flexible)
        if prior.any():
            hazard = replace(hazard, slopes=exposure.regress(at_baseline, prior))
            hazard, at_baseline, ratios = exposure.with_baseline(hazard)
    return hazard


@dataclass(frozen=True)
class Exposure:
    """Follow-up split into pieces. Its arrays are patients by pieces."""

    terms: Terms
    risk_set: RiskSet
    periods: int

    @cached_property
    def starts(self) -> Ints:
        struck_in = np.sort(self.risk_set.last[self.risk_set.struck])
        cuts = struck_in[np.arange(1, PIECES) * len(struck_in) // PIECES] if len(struck_in) else struck_in
        return np.array([0, *np.unique(cuts[cuts > struck_in[:1].sum()]), self.periods + 1])

    @cached_property
    def spans(self) -> tuple[Ints, Ints]:
        """The first period at risk and the one after the last, as positions in a flat table of arms by periods."""
        risk_set, low, high = self.risk_set, self.starts[:-1], self.starts[1:]
        offset = risk_set.arm[:, None] * (self.periods + 2)
        first = np.clip(risk_set.first[:, None], low, high)
        return offset + first, offset + np.clip(risk_set.last[:, None] + 1, first, high)

    @cached_property
    def events(self) -> Floats:
        last = self.risk_set.last[:, None]
        return (self.risk_set.struck[:, None] & (last >= self.starts[:-1]) & (last < self.starts[1:])).astype(float)

    @cached_property
    def time_codes(self) -> Floats:
        """Pieces by codes: ones, then each piece against the later ones, so that the codes are orthogonal in events."""
        count = self.events.sum(axis=0)
        codes = np.eye(len(count), k=1)
        for piece in range(len(count) - 1):
            codes[piece:, piece + 1] -= count[piece] / count[piece:].sum()
        codes[:, 0] = 1
        return codes

    @cached_property
    def values(self) -> Floats:
        return self.terms.values[self.risk_set.rows]

    def with_baseline(self, hazard: Hazard) -> tuple[Hazard, Floats, Floats]:
        """Breslow's d / (Σ ratio + 1), the events that it expects of each patient at a ratio of 1, and their ratios.

        The added patient makes 1 / (1 − hazard) unbiased for a new one, and keeps it finite.
        """
        risk_set, (first, after) = self.risk_set, self.spans
        arms, weight = len(self.terms.codes), risk_set.sampling.weight
        ratios = np.empty(first.shape)
        for arm in range(arms):
            ratios[risk_set.arm == arm] = hazard.ratios(risk_set.rows[risk_set.arm == arm], arm)

        def table(positions: Ints, values: Floats) -> Floats:
            return np.bincount(positions.ravel(), values.ravel(), arms * (self.periods + 2)).reshape(arms, -1)

        weighted = ratios * weight[:, None]
        at_risk = np.cumsum(table(first, weighted) - table(after, weighted), axis=1)
        struck = table(risk_set.arm * (self.periods + 2) + risk_set.last, risk_set.struck * weight)
        baseline = struck / (at_risk + 1)
        before = (np.cumsum(baseline, axis=1) - baseline).ravel()
        return replace(hazard, baseline=baseline[:, :-1]), np.maximum(before[after] - before[first], 0), ratios

    def priors(self, expected: Floats, linear: Floats, *, flexible: bool) -> Floats:
        """Each β's prior standard deviation, by time code, arm code and term, from one Newton step of the present fit."""
        family, sampling = self.terms.family, self.risk_set.sampling
        codes = self.terms.codes[self.risk_set.arm]
        residual = self.events - expected
        prior = np.zeros((len(self.time_codes), codes.shape[1], len(family)))
        for time, code in enumerate(self.time_codes.T if flexible else self.time_codes.T[:1]):
            width = len(family) if flexible and time == 0 else int((family == 0).sum())
            curvature = expected @ code**2 * sampling.weight
            centred = self.centred(self.values[:, :width], curvature)
            design = (codes[:, :, None] * centred[:, None, :]).reshape(len(centred), -1)
            working = (residual + expected * linear * (time == 0)) @ code * sampling.weight
            estimate, se, reach = pilot(design, working, curvature, int(self.risk_set.struck.sum()))
            se *= np.sqrt(self.design_effect)
            # Main effects, their curves, and each of those crossed with treatment or time, are families of their own.
            crossed = (np.arange(codes.shape[1]) > 0) + 2 * (time > 0)
            keep = shrinkage(estimate / se, (crossed[:, None] * (family.max() + 1) + family[:width]).ravel())
            spread = np.minimum(se / reach * np.sqrt(keep / (1 - keep)), WIDEST_PRIOR)
            prior[time, :, :width] = np.where(keep > NEGLIGIBLE, spread, 0).reshape(-1, width)
        return prior

    def centred(self, values: Floats, weight: Floats) -> Floats:
        """Less each arm's mean, which its baseline takes up."""
        member = (self.risk_set.arm == np.arange(len(self.terms.codes))[:, None]) * weight
        means = member @ values / (member.sum(axis=1, keepdims=True) + 1e-300)
        return np.asarray(values - means[self.risk_set.arm])

    @cached_property
    def design_effect(self) -> float:
        """How much weights and clusters raise the variance of a slope."""
        sampling, struck = self.risk_set.sampling, self.risk_set.struck
        scores = self.values[:, self.terms.family == 0] * (sampling.weight * (struck - sampling.mass @ struck))[:, None]
        inflation = (sampling.totals(scores) ** 2).sum(axis=0) / ((scores**2).sum(axis=0) + 1e-300)
        return float(np.mean(sampling.weight**2) * max(1.0, np.mean(inflation)))

    def regress(self, at_baseline: Floats, prior: Floats) -> Floats:
        """The slopes, by piece, arm and term."""
        time, code, term = np.nonzero(prior)
        merge = np.eye(len(self.time_codes)) if time.any() else np.ones((len(self.time_codes), 1))
        at_baseline, events = at_baseline @ merge, self.events @ merge
        row, piece = np.nonzero(at_baseline > 0)
        arm = self.risk_set.arm[row]
        loadings = self.time_codes[:, None, time] * self.terms.codes[:, code] * prior[time, code, term]
        # A level for each arm and piece lets the offset move with the slopes.
        levels = np.eye(merge.shape[1] * len(self.terms.codes))[piece * len(self.terms.codes) + arm] * WIDEST_PRIOR
        design = np.column_stack([self.values[:, term][row] * loadings[piece, arm], levels])
        offset = at_baseline[row, piece]
        weight = offset * self.risk_set.sampling.weight[row] / self.design_effect
        model = PoissonRegressor(
            alpha=1 / weight.sum(), solver="newton-cholesky", fit_intercept=False, tol=0.03 / weight.sum() ** 0.5
        )
        with config_context(assume_finite=True, skip_parameter_validation=True):
            model.fit(design, events[row, piece] / offset, sample_weight=weight)
        return np.asarray(loadings * model.coef_[: len(term)] @ np.eye(len(self.terms.family))[term])


def pilot(design: Floats, working: Floats, curvature: Floats, events: int) -> tuple[Floats, Floats, Floats]:
    """Lightly penalised estimates, their standard errors, and the share of each true value that they reach."""
    root = design * np.sqrt(curvature)[:, None]
    gram = root.T @ root
    inverse = np.linalg.inv(gram + np.diag(np.diag(gram) * (0.02 + len(gram) / events / 4) + 1e-6))
    hat = inverse @ gram
    se = np.sqrt(np.maximum(np.sum(hat * inverse, axis=1), 0)) + 1e-9
    return inverse @ (working @ design), se, np.maximum(np.diag(hat), 0.05)
