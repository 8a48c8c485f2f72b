"""Terms and regimes as users write them."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import primum
from primum.data.clean import clean
from primum.data.conditions import holds, written_arms
from primum.estimate.basis import stage_terms
from primum.policies.terms import label_of
from primum.simulate import SCENARIOS
from primum.study.study_file import parse_study
from primum.study.syntax import parse_terms

FRAME = (
    SCENARIOS["alcohol"]
    .draw(300, 1)
    .assign(
        **{
            "site": ["north", "north", "south", "west"] * 75,
            "sex": ["F", "F", "M"] * 100,
            "visit count": [1, 2, 5] * 100,
        }
    )
)
FRAME.loc[:29, "heavy1"] = np.nan
BASELINE = ["craving1", "heavy1", "age", "site", "sex", "visit count"]


def study_with(regime=("never", "never"), **second_stage):
    study = SCENARIOS["alcohol"].study() | {"regimes": {"mine": list(regime)}}
    study["stages"][0]["covariates"] = BASELINE
    study["stages"][1] |= second_stage
    return study


@pytest.mark.parametrize(
    ("entry", "labels"),
    [
        ("craving2*a1", ["craving2", "[a1 is yes]", "craving2 × [a1 is yes]"]),
        ("age + age^2", ["age", "age^2"]),
        ("I(age ** 3)", ["age^3"]),
        ("C(site)", ["[site is south]", "[site is west]"]),
        ("sex:log(age)", ["[sex is M] × log(age)"]),
        ("visit count", ["visit count"]),
        ("I(`visit count` > 1.5):AGE", ["[visit count > 1.5] × age"]),
        ("heavy1", ["heavy1", "[heavy1 is blank]"]),
    ],
)
def test_terms(entry, labels):
    study = parse_study(study_with(effect_modifiers=[entry]))
    assert list(map(label_of, stage_terms(clean(FRAME, study), study, 1).terms)) == labels


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("always", FRAME.age > 0),
        ("30 < age <= 50 and not sex == 'f'", FRAME.age.between(30, 50) & (FRAME.sex == "M")),
        ("site != 'north' or a1", (FRAME.site != "north") | (FRAME.a1 == 1)),
        ("a1 == 'no' and 2 * craving2 - heavy2 > -1", (FRAME.a1 == 0) & (2 * FRAME.craving2 - FRAME.heavy2 > -1)),
        ("`visit count` == 2", FRAME["visit count"] == 2),
        ("heavy1 < 100", FRAME.heavy1.notna()),
    ],
)
def test_conditions(condition, expected):
    study = parse_study(study_with(("never", condition)))
    assert (written_arms(clean(FRAME, study), study, "mine")[1] == expected).all()


@pytest.mark.parametrize("code", ["open({}, 'w')", "I(open({}, 'w'))", "{{open({}, 'w')}}", "age.__class__({})"])
def test_a_study_cannot_run_code(code, tmp_path):
    text = code.format(repr(str(tmp_path / "ran")))
    for study in (study_with(effect_modifiers=[text]), study_with(rule_inputs=[text]), study_with(("never", text))):
        with pytest.raises(primum.StudyError):
            primum.learn(FRAME, study)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (study_with(effect_modifiers=["cravng2:a1"]), "Did you mean 'craving2'"),
        (study_with(effect_modifiers=["outcome"]), "recorded before this decision"),
        (study_with(effect_modifiers=["log(craving2)"]), "a logarithm needs positive values"),
        (study_with(effect_modifiers=["I(site**2)"]), "does not hold numbers"),
        (study_with(effect_modifiers=["I(age > 200)"]), "is constant among the 300 patients"),
        (study_with(effect_modifiers=["I(age > 69.9)"]), "or nearly so"),
        (study_with(effect_modifiers=["*".join(["age"] * 30)]), "crosses more than"),
        (study_with(effect_modifiers=["site*sex*age*heavy1*craving1*a1"]), "List fewer in `effect_modifiers`"),
        (study_with(("craving2 > 1", "never")), "recorded before this decision"),
        (study_with(("site == 'east'", "never")), "has no level 'east'"),
        (study_with(("age", "never")), "is not true or false"),
        (study_with() | {"search": "msm"}, "at most 8 terms"),
    ],
)
def test_refusals(study, message):
    with pytest.raises(primum.StudyError, match=re.escape(message)):
        primum.learn(FRAME, study)


WORDS = [
    "age",
    "sex",
    "site",
    "a1",
    "`visit",
    "count`",
    "I(",
    "log(",
    "C(",
    "(",
    ")",
    ":",
    "*",
    "**",
    "^",
    "+",
    "-",
    "/",
    ">",
    "==",
    "2",
    "0",
    "1e999",
    "'F'",
    "and",
    "not",
    ".",
    ",",
    "{",
    "~",
    "|",
]


@pytest.fixture(scope="module")
def cleaned():
    study = parse_study(study_with())
    return clean(FRAME, study), study


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join) | st.text(max_size=8))
def test_any_text_is_understood_or_refused(cleaned, text):
    known = [*BASELINE, "a1"]
    with suppress(primum.StudyError):
        assert all(part.column in known for term in parse_terms(text, known) for part in term)
    with suppress(primum.StudyError):
        assert holds(text, *cleaned, 1).dtype == bool
