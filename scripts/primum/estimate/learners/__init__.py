"""Stacked ensembles for the mean of an endpoint, out-of-fold on their own training rows."""

from primum.estimate.learners.covariates import Covariates
from primum.estimate.learners.stack import predict_arms, predict_mean

__all__ = ["Covariates", "predict_arms", "predict_mean"]
