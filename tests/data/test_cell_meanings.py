"""Cells keep their meaning in every format, or are refused with the cause."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from samples import SETTINGS, WRITERS, cohort_of, refusal, trial, with_cell

from primum import StudyError
from primum.data.cohort import CENSORED, COMPETING, EVENT
from primum.data.covariates import transform
from primum.data.extremes import likely_code
from primum.data.frames import columns_named
from primum.data.tables import read_table
from primum.study.study_file import ReadOptions

TRIAL = trial(400)
RNG = np.random.default_rng(5)
SCALE = RNG.integers(1, 6, 400)
SOME = np.arange(400) % 10 == 3
FLAG = {"column": "v", "max_added_risk": 0.1}
AMOUNT = {"column": "v", "max_added_mean": 1}
TIMED = {"column": "v", "event": ["dead"], "time": "days", "horizon": 50, "event_is": "bad"}


@pytest.fixture
def saved(tmp_path):
    """The trial with a column `v`, as it comes back from a file."""

    def through(suffix, values, labels=None, **options):
        options |= {"variable_value_labels": {"v": labels}} if labels else {}
        WRITERS[suffix](trial(len(values)).assign(v=values), path := tmp_path / f"trial.{suffix}", **options)
        return read_table(path, None)

    return through


@pytest.fixture
def typed(tmp_path):
    def read(text, wanted=None, encoding="utf-8", verbatim=(), **options):
        (path := tmp_path / "table.txt").write_bytes(text.encode(encoding))
        return read_table(path, wanted, ReadOptions(**options), verbatim=verbatim)

    return read


def harm(frame, settings=FLAG, **keys):
    return cohort_of(frame, adverse_events=[settings | keys]).measurements[1].values


def encoding_of(frame, **changes):
    return cohort_of(frame, covariates=["v"], **changes).decisions[0].encoding


def read_by(encoding, values):
    """Each new patient's first feature, or None where they are unfamiliar."""
    x, familiar = transform(encoding, values if isinstance(values, pd.DataFrame) else pd.DataFrame({"v": values}))
    return [value if known else None for value, known in zip(x[:, 0], familiar[:, 0], strict=True)]


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_flag_that_is_yes_or_blank_needs_its_blanks_explained(saved, suffix):
    frame = saved(suffix, pd.Series(np.where(SOME, "Y", "")).replace({"": None} if suffix == "txt" else {}))
    assert "only ever yes or blank" in refusal(frame, adverse_events=[FLAG])
    np.testing.assert_array_equal(harm(frame, blank_means="no"), SOME)


@pytest.mark.parametrize(
    "changes",
    [
        {"outcome": {"column": "v", "goal": "minimize"}},
        {"outcome": TIMED | {"event": [1], "time": "age"}, "covariates": ["site"]},
        {"adverse_events": [FLAG | {"event": [1]}]},
        {"adverse_events": [FLAG | {"column": ["bleed", "v"]}]},
    ],
)
def test_such_a_flag_is_refused_in_every_role(changes):
    assert "add `blank_means: no`" in refusal(TRIAL.assign(v=np.where(SOME, 1, np.nan)), **changes)


def test_a_code_for_unknown_stays_unknown_where_blank_means_no():
    frame = with_cell(TRIAL.assign(v=np.where(SOME, "Y", "")), "v", "U", 0)
    np.testing.assert_array_equal(harm(frame, blank_means="no", missing=["U"])[:4], [np.nan, 0, 0, 1])


@pytest.mark.parametrize(
    ("suffix", "code", "labels"),
    [
        ("sav", 9, {9: "Unknown"}),
        ("sav", 6, {1: "poor", 2: "fair", 3: "good", 4: "very good", 5: "excellent", 6: "6 = Don’t know/Refused"}),
        ("sav", 8, {8: "Weiß nicht"}),
        ("dta", -1, {-1: "Don't know"}),
        ("dta", 0, {0: "Not applicable"}),
        ("csv", 9, None),
        ("xlsx", -1, None),
        ("parquet", 98, None),
    ],
)
def test_a_code_for_unknown_is_not_averaged_in(saved, suffix, code, labels):
    frame, expected = saved(suffix, np.where(SOME, code, SCALE), labels), np.where(SOME, np.nan, SCALE)
    assert f"add `missing: [{code}]`" in refusal(frame, outcome={"column": "v"})
    assert f"add `missing: [{code}]`" in refusal(frame, adverse_events=[AMOUNT])
    np.testing.assert_array_equal(harm(frame, AMOUNT, missing=[code]), expected)
    if len(labels or ()) < 2:  # with a label on every code, a covariate's unknowns are a level
        assert f"Add `missing: {{v: [{code}]}}`" in refusal(frame, covariates=["v"])


def test_labels_on_real_values_are_no_fault(saved):
    for values, labels in [(SCALE, {1: "none", 5: "worst"}), (SCALE % 3 - 1, {-1: "worse", 0: "same", 1: "better"})]:
        np.testing.assert_array_equal(harm(saved("sav", values, labels), AMOUNT), values)
    assert "looks like a code" in refusal(saved("dta", SCALE - 2, {-1: "Ne sait pas"}), adverse_events=[AMOUNT])


def test_a_new_patient_with_a_code_labelled_unknown_is_unfamiliar(saved):
    assert read_by(encoding_of(TRIAL.assign(v=SCALE)), saved("sav", [2, 6], {6: "Unknown"})) == [2, None]


@pytest.mark.parametrize("cell", [999, 9, -1, "Don't know", "not assessed"])
def test_an_unknown_does_not_count_as_no_event(cell):
    frame = with_cell(TRIAL.assign(v=SCALE), "v", cell)
    assert f"{cell}" in refusal(frame, adverse_events=[FLAG | {"event": [3]}])
    assert np.isnan(harm(frame, event=[3], missing=[cell])).nonzero()[0].tolist() == [3]


def test_an_odd_code_may_be_an_event_or_be_declared_real():
    frame = TRIAL.assign(v=np.where(SOME, 99, SCALE))
    np.testing.assert_array_equal(harm(frame, event=[99]), SOME)
    cohort = cohort_of(frame, adverse_events=[FLAG | {"event": [3, 4], "allow_extremes": True}])
    assert cohort.measurements[1].codes_for_no == ("1", "2", "5", "99")
    np.testing.assert_array_equal(harm(TRIAL.assign(v=np.where(SOME, 1, -1)), event=[1]), SOME)


def test_single_precision_keeps_the_numbers_that_were_typed(tmp_path):
    values = np.where(SOME, -9.9, SCALE + 0.1)
    single = TRIAL.assign(v=values.astype(np.float32))
    single.to_stata(tmp_path / "single.dta", write_index=False, version=118)
    for frame in (single, read_table(tmp_path / "single.dta", None)):
        np.testing.assert_array_equal(harm(frame, AMOUNT, missing=[-9.9]), np.where(SOME, np.nan, values))
    exported = TRIAL.assign(v=np.where(SOME, "-9.8999996", "1.1"))
    np.testing.assert_array_equal(columns_named(exported, ["v"])["v"].among(["-9.9"]), SOME)


def test_honest_costs_and_counts_are_not_taken_for_codes():
    rng, refused = np.random.default_rng(0), 0
    for _ in range(100):
        count = rng.integers(50, 2000)
        bills = rng.lognormal(6, 0.5, count) + (rng.random(count) < 0.005) * rng.lognormal(11, 1, count)
        stays = rng.geometric(0.4, count) * (rng.random(count) < 0.3)
        frame = pd.DataFrame({"cost": bills.round(), "cents": bills.round(2), "days": stays, "change": stays - 1})
        refused += sum(likely_code(column) is not None for column in columns_named(frame, frame.columns).values())
    assert refused == 0


def test_yes_and_no_keep_their_codes_for_new_patients(saved):
    encoding = encoding_of(saved("sav", 1 + SOME, {1: "No", 2: "Yes"}))
    assert read_by(encoding, ["1", "2", "1"]) == read_by(encoding, ["0", "1", "0"]) == [0, 1, 0]
    assert read_by(encoding, ["yes", "N"]) == read_by(encoding, [True, False]) == [1, 0]
    assert read_by(encoding, saved("dta", [1, 2], {1: "Yes", 2: "No"})) == [1, 0]
    for unclear in ([1], [1, 1], [0, 1, 2]):
        with pytest.raises(StudyError, match="'1' in row .*the code for 'No'. It could mean that or itself"):
            read_by(encoding, unclear)


def test_one_among_twos_is_not_yes():
    assert read_by(encoding_of(TRIAL.assign(v=np.where(SOME, "yes", "no"))), [1, 2]) == [None, None]


def test_levels_are_found_whichever_file_has_the_labels(saved):
    labels = {1: "stage A", 2: "stage B", 3: "stage C"}
    labelled, bare = saved("sav", SCALE % 3 + 1, labels), TRIAL.assign(v=SCALE % 3 + 1)
    for study, new in ((labelled, bare), (bare, labelled)):
        encoding = encoding_of(study, categorical=["v"])
        np.testing.assert_array_equal(transform(encoding, new)[0], transform(encoding, study)[0])
    with pytest.raises(StudyError, match="used as the code for '1'"):
        read_by(encoding_of(saved("sav", SCALE, {code: str(code - 1) for code in range(1, 6)})), [2])


@pytest.mark.parametrize("label", ["{}", "Grade {}"])
def test_a_number_that_is_a_code_and_a_grade_is_refused(saved, label):
    frame = saved("dta", SCALE, {code: label.format(code - 1) for code in range(1, 6)})
    assert "3 is both a code and in a label. Write 'code 4'" in refusal(
        frame, adverse_events=[FLAG | {"event": [3, 4]}]
    )
    assert "both a code and in a label" in refusal(frame, subset={"v": [2]})
    np.testing.assert_array_equal(harm(frame, event=["code 4", "code 5"]), SCALE >= 4)


def test_amounts_that_were_saved_as_labels_are_read_from_them(saved):
    frame = saved("sav", SCALE % 3 + 1, {1: "0", 2: "5", 3: "50"})
    np.testing.assert_array_equal(harm(frame, AMOUNT), np.array([0, 5, 50])[SCALE % 3])


def test_weights_and_probabilities_that_were_saved_as_labels_are_read_from_them(saved):
    weight = cohort_of(saved("dta", SCALE % 3 + 1, {1: "0", 2: "2", 3: "2.5"}), weight="v").sampling.weight
    expected = np.array([0, 2, 2.5])[SCALE % 3][SCALE % 3 > 0]
    np.testing.assert_allclose(weight, expected / expected.mean())
    frame = saved("dta", SOME + 1, {1: "0.5", 2: "0.45"})
    decision = cohort_of(frame, treatment=SETTINGS["treatment"] | {"probability": "v"}).decisions[0]
    np.testing.assert_array_equal(decision.probability[:, 1], np.where(SOME, 0.45, 0.5))


@pytest.mark.parametrize("unit", [" mL/min/1.73m2", " kg/m²", " x10^9/L", "kg", " milligrams per litre"])
def test_numbers_with_units_are_not_levels(unit):
    frame = TRIAL.assign(v=TRIAL["age"].astype(str) + unit)
    assert f"looks numeric, but has '{frame['v'][0]}' in row 1" in refusal(frame, covariates=["v"])


def test_bands_and_numbered_names_are_levels():
    band = TRIAL["age"] // 3 * 3
    for values in (band.astype(str) + "-" + (band + 2).astype(str), "site " + band.astype(str)):
        assert len(encoding_of(TRIAL.assign(v=values)).features) == 21


def test_case_is_kept_where_it_tells_levels_apart():
    frame = TRIAL.assign(v=np.array(["AA", "Aa", "aa"])[SCALE % 3])
    for table in (frame, with_cell(frame, "v", "no call", range(9)), TRIAL.assign(v=np.where(SOME, "K", "k"))):
        assert "which differ only in case" in refusal(table, covariates=["v"])
    x, familiar = transform(encoding_of(frame, categorical=["v"]), pd.DataFrame({"v": ["AA", "Aa", "aa", "aA"]}))
    assert len(np.unique(x[:3], axis=0)) == 3 and familiar[:, 0].tolist() == [True, True, True, False]
    assert len(cohort_of(frame, subset={"v": ["Aa"]})) == (frame["v"] == "Aa").sum()
    assert len(encoding_of(TRIAL.assign(v=np.array(["Male", "male", "Female"])[SCALE % 3])).features) == 1


def test_dates_among_numbers_are_named():
    frame = with_cell(TRIAL, "age", "2024-03-01", [7, 8, 9])
    assert "'age' looks numeric, but has '2024-03-01' in row 8 (3 rows in all)" in refusal(frame)


@pytest.mark.parametrize("kind", [pa.string_view(), pa.binary_view(), pa.dictionary(pa.int32(), pa.string())], ids=str)
def test_arrow_text_of_any_kind_is_read(kind):
    cells = pa.array(TRIAL["site"].tolist(), kind)
    frame, keys = TRIAL.assign(site=pd.arrays.ArrowExtensionArray(cells)), {"subset": {"smoker": ["no"]}}
    assert cohort_of(frame, **keys).account == cohort_of(TRIAL, **keys).account


def test_another_librarys_frame_is_told_how_to_convert():
    assert "not a pyarrow.Table. Convert it with `.to_pandas()`" in refusal(pa.table(TRIAL))


def test_times_get_their_status():
    frame = TRIAL.assign(v=np.array(["dead", "alive", "lost to follow-up", "moved", ""])[SCALE - 1], days=TRIAL["age"])
    timed = {key: value for key, value in TIMED.items() if key != "event_is"}
    keys = {"adverse_events": [timed | {"competing": ["moved"], "max_added_risk": 0.1}], "covariates": ["site"]}
    read = cohort_of(frame, **keys).measurements[1]
    np.testing.assert_array_equal(read.status, np.array([EVENT, CENSORED, CENSORED, COMPETING, CENSORED])[SCALE - 1])
    np.testing.assert_array_equal(read.values, np.where(SCALE == 5, np.nan, TRIAL["age"]))
    assert "cannot be negative, but 'days' has '-1' in row 4" in refusal(with_cell(frame, "days", -1), **keys)
    assert "looks like a code" in refusal(with_cell(frame, "days", 9999, np.flatnonzero(SCALE == 1)[:2]), **keys)
    assert cohort_of(with_cell(frame, "days", 9999, SCALE == 2), **keys).measurements[1].values[SCALE == 2][0] == 9999


@pytest.mark.parametrize("separator", "\t| ")
def test_a_point_before_three_digits_is_not_guessed(typed, separator):
    text = "weight age\n2.450 30\n".replace(" ", separator)
    with pytest.raises(StudyError, match="'2.450' in column 'weight' could stand for decimals or for thousands"):
        typed(text)
    assert [float(typed(text, decimal=mark)["weight"][0]) for mark in ".,"] == [2.45, 2450]
    assert typed(text + f"2.5{separator}31\n")["weight"].tolist() == ["2.450", "2.5"]


@pytest.mark.parametrize("text", ["a;b\n1.253;1\n1.25;2\n", "a;b\n1.253;1.25\n", "a;b\n1.253;0,5\n1.25;2\n"])
def test_a_stated_decimal_mark_that_the_cells_contradict_is_refused(typed, text):
    with pytest.raises(
        StudyError, match="'1.253' in column 'a' would be in the thousands, but the file also has '1.25'"
    ):
        typed(text, decimal=",")


def test_codes_with_points_may_stand_beside_decimal_commas(typed):
    assert typed("a;b;c\n1.253;0,5;250.1\n", decimal=",").iloc[0].tolist() == ["1253", "0.5", "250.1"]


@pytest.mark.parametrize(("word", "encoding"), [("mężczyzna", "cp1250"), ("Москва", "cp1251"), ("女性", "shift_jis")])
def test_other_legacy_encodings_are_asked_for(typed, tmp_path, word, encoding):
    with pytest.raises(StudyError, match="set `encoding`, such as cp1250"):
        typed("id,v\n" + "".join(f"{number},{word}\n" for number in range(30)), encoding=encoding)
    assert read_table(tmp_path / "table.txt", None, ReadOptions(encoding=encoding))["v"][0] == word


def test_cells_merged_down_a_column_hold_for_each_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [[None, "Title"], [None, "site", "age"], [None, "Leeds", 1], [None, None, 2], [None, None, 3]]:
        book.active.append(row)
    book.active.merge_cells("B1:C1")
    book.active.merge_cells("B3:B4")
    book.save(tmp_path / "merged.xlsx")
    assert read_table(tmp_path / "merged.xlsx", ["site", "age"])["site"].tolist() == ["Leeds", "Leeds", ""]


def test_merged_cells_that_cannot_be_placed_are_refused(tmp_path):
    def cell(text, span=1):
        attributes = f'office:value-type="string" table:number-rows-spanned="{span}"'
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    def sites(span):
        rows = [cell("age") + cell("site"), cell(30) + cell("Leeds", span), cell(40) + "<table:covered-table-cell/>"]
        body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        with zipfile.ZipFile(path := tmp_path / "book.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            archive.writestr("content.xml", f'<table:table table:name="one">{body}</table:table>')
        return read_table(path, ["site"])["site"].tolist()

    assert sites(1) == ["Leeds", ""]
    with pytest.raises(StudyError, match="merged down a column would be read as blanks"):
        sites(2)


@pytest.mark.parametrize(
    "text",
    [
        "knee,age\nPartial,25\nPartial,35\nTotal,60\n",
        "knee,age\n50%,25\n75%,35\nTotal,\n",
        "id,age\nLee,25\nWong,35\nSum,40\n",
        "visits,age\nnone,unknown\n1,35\n2,40\n",
        "stage,age\nIV,\n1,35\n2,40\n",
    ],
)
def test_no_row_that_could_be_a_patient_is_dropped(typed, text):
    assert len(typed(text, verbatim=["id"])) == 3


def test_a_row_that_sums_the_others_is_no_patient(typed):
    assert len(typed("name;dose\n" + "x;1,5\n" * 12 + "Total;18\n")) == 12


@pytest.mark.parametrize("note", ["seen\nwell, calm, fed, rested", "seen\n120,80,70", "one,\ntwo, three, four"])
def test_a_note_of_two_lines_is_one_cell(typed, note):
    assert typed(f'name,age,note\nAl,30,"{note}"\nBo,40,x\n', ["age"])["age"].tolist() == ["30", "40"]


def test_rows_between_two_stray_quotes_are_not_swallowed(typed):
    with pytest.raises(StudyError, match="holds whole rows"):
        typed('id,note,age\n1,same,30\n2,",40\n3,",50\n', ["age"])


def test_the_files_labels_reach_the_cohort(saved):
    frame = saved("sav", 1 + SOME, {1: "low", 2: "high"}, column_labels={"v": "Blood pressure", "patient": "Name"})
    labels = cohort_of(frame, covariates=[*SETTINGS["covariates"], "v"]).labels
    assert (list(labels), labels["v"].name, labels["v"].levels) == (["v"], "Blood pressure", {"1": "low", "2": "high"})
