"""What the summary calls the policies that give everyone one arm."""

import pytest

from primum.study.study_file import parse_study
from primum.summary.entries import fixed_names
from primum.summary.message import arm_words


@pytest.mark.parametrize(
    ("arms", "name"),
    [
        (["drug", "drug", "drug"], "drug"),
        (["drug", "therapy", "drug"], "drug, then therapy, then drug"),
        (["drug", "drug", "therapy"], "drug, then drug, then therapy"),
    ],
)
def test_a_fixed_policy_is_named_for_every_stage_unless_all_are_alike(arms, name):
    stages = [
        {"treatment": {"column": f"a{k}", "control": ["none"], "arms": [arm]}, "covariates": [f"x{k}"]}
        for k, arm in enumerate(arms)
    ]
    study = parse_study({"stages": stages, "outcome": {"column": "y"}})
    assert fixed_names(study) == [name]
    assert arm_words(1, study) == name
