"""The peer: EconML causal forests for benefit and harm, spending the cap on their word, with no bound."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from econml.dml import CausalForestDML
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from primum.data.arrays import Floats


def learn_peer(frame: pd.DataFrame, study: dict, seed: int = 1) -> Callable[[pd.DataFrame], Floats]:
    """For a simulated study with one cap. Returns the function that gives each patient's arm."""
    (event,), treatment = study["adverse_events"], study["treatment"]
    levels = [*treatment.get("control", [0]), *treatment.get("arms", [1])]
    arm = frame[treatment["column"]].map(levels.index)
    design = pd.get_dummies(frame[study["covariates"]], dtype=float)

    def matrix(patients: pd.DataFrame) -> Floats:
        dummies = pd.get_dummies(patients[study["covariates"]], dtype=float)
        return np.asarray(dummies.reindex(columns=design.columns, fill_value=0).fillna(design.median()), dtype=float)

    def forest(column: str) -> CausalForestDML:
        model = CausalForestDML(cv=5, discrete_treatment=True, min_samples_leaf=20, random_state=seed)
        model.model_y = HistGradientBoostingRegressor(max_iter=60, max_depth=3, random_state=seed)
        model.model_t = HistGradientBoostingClassifier(max_iter=60, max_depth=3, random_state=seed)
        return model.fit(frame[column].astype(float), arm, X=matrix(frame))

    forests = forest(study["outcome"]["column"]), forest(event["column"])

    def effects(patients: pd.DataFrame) -> list[Floats]:
        """Benefit and harm, each patients by arms."""
        return [np.pad(model.const_marginal_effect(matrix(patients)), ((0, 0), (1, 0))) for model in forests]

    benefit, harm = effects(frame)
    low, high = 0.0, 1e6
    for _ in range(60):  # bisect for the lowest price of harm that keeps the predicted harm within the cap
        price = (low + high) / 2
        spent = harm[np.arange(len(harm)), (benefit - price * harm).argmax(axis=1)].mean()
        low, high = (price, high) if spent > event["max_added_risk"] else (low, price)

    def treat(patients: pd.DataFrame) -> Floats:
        benefit, harm = effects(patients)
        return np.asarray((benefit - high * harm).argmax(axis=1), dtype=float)

    return treat
