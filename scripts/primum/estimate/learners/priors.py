"""How far to shrink each term's slopes, by empirical Bayes.

A term has a slope in each arm: the control's, plus that arm's effect. Its prior is N(0, s² 11ᵀ + t² E), where E says
how alike the arms' effects are. The scales s and t are unknown, and terms of one kind draw them from one distribution.
"""

import numpy as np

from primum.data.arrays import Bools, Floats, Ints

# Per standard deviation of a term, in those of the endpoint or in log odds. The first stands for no slope.
SCALES = np.array([0.001, 0.03, 0.1, 0.3, 1.0])
# What is believed before the data, in numbers of terms at each scale: most do nothing, and fewer change the effect.
MAIN_COUNTS = np.array([1.0, 0.3, 0.3, 0.3, 0.2])
EFFECT_COUNTS = np.array([4.0, 0.6, 0.6, 0.6, 0.2])
TREND = 0.95


def alike(arms: int, ordered: bool) -> Floats:
    """E. Half of an effect is common to the arms but the control, and half is each arm's own.

    For doses, most is a trend of either sign, and the rest a random walk from one dose to the next.
    """
    dose = np.arange(arms) / max(arms - 1, 1)
    if ordered:
        return np.asarray(TREND * np.outer(dose, dose) + (1 - TREND) * np.minimum.outer(dose, dose))
    return np.asarray(np.outer(dose > 0, dose > 0) + np.diag(dose > 0).astype(float)) / 2


def prior_precision(main: Floats | float, effect: Floats | float, alike: Floats) -> Floats:
    """(s² 11ᵀ + t² E)⁻¹ for each pair of scales."""
    return np.asarray(np.linalg.inv(np.square(main)[..., None, None] + np.square(effect)[..., None, None] * alike))


def adapted_precision(score: Floats, information: Floats, same_kind: Bools, candidates: Ints, alike: Floats) -> Floats:
    """For each term, the normal prior that gives the same posterior mean as the mixture over scales.

    `score` q and `information` S, by term and arm, are the likelihood of its slopes with the other terms integrated
    out. Under precision P the posterior mean is M q, with M = (P + S)⁻¹, and the marginal likelihood is
    exp(qᵀMq / 2) √(|M| |P|). The answer is (mean M)⁻¹ − S.

    Each term was one of so many `candidates`; those that were screened out count as having no slope.
    """
    precision = prior_precision(SCALES[:, None], SCALES, alike)
    posterior = np.linalg.inv(precision + information[:, None, None])
    log_likelihood = np.einsum("ja,jstab,jb->jst", score, posterior, score)
    log_likelihood += np.linalg.slogdet(posterior).logabsdet + np.linalg.slogdet(precision).logabsdet
    likelihood = np.exp((log_likelihood - log_likelihood.max(axis=(1, 2), keepdims=True)) / 2)

    screened_out = np.outer(candidates - same_kind.sum(axis=1), np.eye(len(SCALES))[0])
    chance = np.zeros_like(likelihood)
    for _ in range(5):  # EM for how often each scale occurs
        main = MAIN_COUNTS + screened_out + same_kind @ chance.sum(axis=2)
        effect = EFFECT_COUNTS + screened_out + same_kind @ chance.sum(axis=1)
        chance = likelihood * main[:, :, None] * effect[:, None, :]
        chance /= chance.sum(axis=(1, 2), keepdims=True)
    return np.asarray(np.linalg.inv(np.einsum("jst,jstab->jab", chance, posterior)) - information)
