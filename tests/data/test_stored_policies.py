"""Policies of format 1, learned from the two simulated examples. Every later release must decide as they did."""

from pathlib import Path

import pandas as pd
import pytest

from primum.commands import predict

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("example", ["ivf", "alcohol"])
def test_a_stored_policy_decides_as_it_did(tmp_path, example):
    predict(STORED / f"{example}_policy.json", STORED / f"{example}_patients.csv", tmp_path / "decisions.csv")
    stored = pd.read_csv(STORED / f"{example}_decisions.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "decisions.csv"), stored, rtol=1e-6)
    assert stored.iloc[:, 1].nunique() == 2
