import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SETTINGS, WRITERS, cohort_of, refusal, trial

from primum import StudyError
from primum.data.export import write_table
from primum.data.frames import columns_named, header_of
from primum.data.tables import read_table
from primum.study import sizes as limits
from primum.study.files import as_utf8
from primum.study.roles import columns_of
from primum.study.study_file import ReadOptions, parse_study

TRIAL = trial(60)
CSV = TRIAL.to_csv(index=False)
WANTED = columns_of(parse_study(SETTINGS))


def assert_reads_as_the_trial(path, **options):
    frame = read_table(path, WANTED, ReadOptions(**options), verbatim=["patient"])
    assert cohort_of(frame).account == cohort_of(TRIAL).account
    assert columns_named(frame, ["patient"])["patient"].series.str.strip().tolist() == TRIAL["patient"].tolist()


def saved(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_cohort(tmp_path, suffix):
    WRITERS[suffix](TRIAL, tmp_path / f"trial.{suffix}")
    assert_reads_as_the_trial(tmp_path / f"trial.{suffix}")


FRENCH = TRIAL.to_csv(index=False, sep=";", decimal=",")
HEADER, _, BODY = CSV.partition("\n")
AS_SAVED = {
    "windows": FRENCH.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": TRIAL.to_csv(index=False, sep="\t").encode("utf-16"),
    "byte order mark": CSV.encode("utf-8-sig"),
    "old mac": CSV.replace("\n", "\r"),
    "title": "Trial of 2024; final, locked\n\n" + CSV,
    "separator line": "sep=;\n" + FRENCH,
    "empty rows": f"{HEADER}\n\n  \n{BODY},,,,,,,,,,\n\n",
    "closing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "spaces": CSV.replace(",", " , "),
    "quotes after spaces": TRIAL.to_csv(index=False, quoting=1).replace(",", ", "),
    "quoted decimal commas": TRIAL.to_csv(index=False, decimal=","),
    "lined up": TRIAL.assign(site='"' + TRIAL["site"] + '"').to_string(index=False),
    "capitals": CSV.upper(),
    "units and totals": f"{HEADER}\n,years,kg,,,,-,,,,\n{BODY}Total,,,,,,300,30,,,\n",
    "a currency as the unit": f"{HEADER}\n,-,-,,,,$,,,,\n{BODY}",
    "notes on two lines": TRIAL.assign(notes="seen,\nand well").to_csv(index=False),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_text_as_people_save_it(tmp_path, content):
    assert_reads_as_the_trial(saved(tmp_path, content))


def test_symbols_in_utf8_are_not_taken_for_another_encoding(tmp_path):
    assert read_table(saved(tmp_path, "a,b\n−1,≥65\n−2,≥65\n"), ["b"])["b"].tolist() == ["≥65", "≥65"]
    rng = np.random.default_rng(0)
    for _ in range(300):
        text = "number,text\n" + "".join(f"1,{''.join(rng.choice(list('aé ;|≥µÖ'), 3))}\n" for _ in range(3))
        assert as_utf8(text.encode()) == text.encode()


def test_a_name_on_two_lines_is_one_name(tmp_path):
    assert header_of(read_table(saved(tmp_path, 'a,"date of\ndeath"\n1,2\n'), ["a"])) == ["a", "date of death"]


def test_a_patient_with_only_other_columns_keeps_a_row(tmp_path):
    assert read_table(saved(tmp_path, "a,b\n1,x\n,y\n,\n3,z\n"), ["a"])["a"].tolist() == ["1", "", "3"]


@pytest.mark.parametrize(
    ("text", "decimal", "numbers"),
    [
        ("a;b\n1.234;0,5\n1.234,5;1", None, [1234, 1234.5]),
        ('a,b\n"1,234",0.5\n"1,234.5",1', None, [1234, 1234.5]),
        ("a;b\n1 234,5;1\n-,5;1", None, [1234.5, -0.5]),
        ("a;b\n1,234;1\n2;1", ",", [1.234, 2]),
        ("a;b\n1,234;1\n2;1", ".", [1234, 2]),
    ],
)
def test_decimal_and_thousands_marks(tmp_path, text, decimal, numbers):
    frame = read_table(saved(tmp_path, text), ["a", "b"], ReadOptions(decimal=decimal))
    assert frame["a"].astype(float).tolist() == numbers


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        (
            "t.csv",
            "a;b\n1,234;1\n",
            {},
            "'1,234' in column 'a' could stand for decimals or for thousands. Set `decimal",
        ),
        ("t.csv", "a;b\n1.234;1\n", {}, "could stand for decimals or for thousands"),
        ("t.csv", "a;b\n1,5;1.5\n", {}, "has decimal points .* and commas"),
        ("t.csv", "Title\na,b\n1,2\n\n3,4,5\n", {}, "Line 5 has 3 cells, but the header has 2"),
        ("t.csv", 'a,b\n1,"x\n2,y\n3,z\n', {}, "holds whole rows. Close its quotation mark"),
        ("t.csv", "a,b\n1,2\n".encode("utf-16-le"), {}, "set `encoding: utf-16-le`"),
        ("t.csv", b"a,b\n\x81,2\n", {}, "set `encoding`"),
        ("t.csv", b"a,b\n\xe9,2\n", {"encoding": "utf-8"}, "not in the `encoding` 'utf-8'"),
        ("t.csv", b"a,b\n\xe9,2\n", {"encoding": "utf_8"}, "not in the `encoding` 'utf_8'"),
        ("t.tsv", "a\tb\n1\t5\t\n2\t6\t7\n", {}, "Rows have 3 cells, but the header has 2"),
        ("t.csv", "a,b\n", {"encoding": "klingon"}, "`encoding` is 'klingon', which is unknown"),
        ("t.csv", "a,b\n", {"header_row": 5}, "Row 5, the `header_row`, is empty"),
        ("t.csv", "a,b\n", {"sheet": "one"}, "`sheet` does nothing for a .csv file"),
        ("t.csv", "\n", {}, "The file is empty"),
        ("t.csv", "a,b" + ",c" * 4999, {}, "has 5,001 columns; the limit is 5,000"),
        ("t.csv", "a\n" + "1\n" * 20_002_000, {}, "more than 20,000,000 rows"),
        ("t.csv.gz", gzip.compress(b"0" * 1_000_000) * 101, {}, "unpacks to more than 100 MB"),
        ("t.csv.gz", gzip.compress(CSV.encode())[:-20], {}, "cannot be unpacked as gzip"),
        ("t.rds", "", {}, "does not end in a known format"),
        *((f"t.{suffix}", CSV, {}, f"cannot be read as .{suffix}") for suffix in ("xlsx", "parquet", "sav", "xpt")),
    ],
    ids=range(23),
)
def test_unreadable_files_name_the_cause(tmp_path, name, content, options, message):
    with pytest.raises(StudyError, match=f"{name}: .*{message}"):
        read_table(saved(tmp_path, content, name), ["a", "b"], ReadOptions(**options))


def test_keys_settle_what_the_reader_cannot(tmp_path):
    path = saved(tmp_path, ("note\n" * 60 + CSV).encode("mac-roman"))
    assert_reads_as_the_trial(path, encoding="mac-roman", header_row=61, separator=",")
    path = saved(tmp_path, CSV.replace(",", ":"))
    assert "If that is wrong, set `separator`, `header_row`" in refusal(read_table(path, WANTED))
    path = saved(tmp_path, CSV.replace("smoker", "smokes"))
    assert "Did you mean 'smokes'?" in refusal(read_table(path, WANTED))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "sav"])
def test_the_limit_on_rows_is_exact(tmp_path, monkeypatch, suffix):
    WRITERS[suffix](TRIAL, path := tmp_path / f"trial.{suffix}")
    monkeypatch.setattr(limits, "MAX_ROWS", 60)
    assert len(read_table(path, WANTED)) == 60
    monkeypatch.setattr(limits, "MAX_ROWS", 59)
    with pytest.raises(StudyError, match="more than 59 rows"):
        read_table(path, WANTED)


def test_the_sheet_is_found_or_asked_for(tmp_path):
    path = tmp_path / "book.xlsx"
    as_text = TRIAL.assign(body_weight=TRIAL["body_weight"].map("{:.2f}".format).str.replace(".", ","))
    with pd.ExcelWriter(path) as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        pd.DataFrame({"variable": WANTED}).to_excel(book, sheet_name="Codebook")
        as_text.to_excel(book, sheet_name="Data", startrow=3, startcol=2, index=False)
    assert_reads_as_the_trial(path)
    assert_reads_as_the_trial(path, header_row=4)
    with pd.ExcelWriter(path, mode="a", engine="openpyxl") as book:
        TRIAL.head(5).to_excel(book, sheet_name="Old")
    with pytest.raises(StudyError, match="The sheets .* could each be the table. Name one as `sheet`"):
        read_table(path, WANTED)
    with pytest.raises(StudyError, match="There is no `sheet` 'New'. The workbook has 'Empty', 'Codebook'"):
        read_table(path, WANTED, ReadOptions(sheet="New"))
    assert_reads_as_the_trial(path, sheet="data")


def test_a_transport_file_that_was_cut_short_is_refused(tmp_path):
    pyreadstat.write_xport(TRIAL, path := tmp_path / "trial.xpt")
    with pytest.raises(StudyError, match="may have been cut short"):
        read_table(saved(tmp_path, path.read_bytes()[:-1000], "cut.xpt"), WANTED)


def test_vast_workbooks_are_refused_unopened(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(StudyError, match="reaches to cell XFD1048576"):
        read_table(tmp_path / "far.xlsx", ["a"])
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(101_000_000))
    with pytest.raises(StudyError, match="unpacks to more than 100 MB"):
        read_table(tmp_path / "packed.xlsx", ["a"])


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_user_missing_values_are_honoured(tmp_path, suffix):
    labels = {
        "arm": {1: "active", 2: "placebo"},
        "site": {7: "Besançon", 8: "Orléans", 9: "Saint Étienne"},
        "smoker": {1: "Yes", 2: "No"},
        "age": {20: "youngest"},
    }
    coded = TRIAL.assign(**{c: TRIAL[c].map({v.lower(): k for k, v in labels[c].items()}) for c in ("arm", "smoker")})
    coded["site"] = TRIAL["site"].map({label: code for code, label in labels["site"].items()})
    unknown = -99.0 if suffix == "sav" else "a"
    coded["body_weight"] = [unknown if np.isnan(value) else value for value in TRIAL["body_weight"]]
    declared = {"missing_ranges" if suffix == "sav" else "missing_user_values": {"body_weight": [unknown]}}
    WRITERS[suffix](coded, path := tmp_path / f"trial.{suffix}", variable_value_labels=labels, **declared)
    assert_reads_as_the_trial(path)
    by_code = cohort_of(read_table(path, WANTED), treatment={"column": "arm", "treated": 1, "control": 2})
    np.testing.assert_array_equal(by_code.decisions[0].arm, TRIAL["arm"] == "active")


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.floats(allow_nan=False), st.text('aé ,;"|', min_size=1)), min_size=1, max_size=5),
    st.sampled_from([",", ";", "\t", "|"]),
    st.sampled_from(".,"),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_what_is_written_is_read_back_exactly(tmp_path_factory, rows, separator, decimal, encoding):
    frame = pd.DataFrame([(number, f"x{text}x") for number, text in rows], columns=["number", "text"])
    text = frame.to_csv(index=False, sep=separator, decimal=decimal)
    path = saved(tmp_path_factory.getbasetemp(), text.encode(encoding))
    try:
        read = read_table(path, ["number", "text"])
    except StudyError as error:
        # Unicode needs no telling. Text thick with accents may not look like Windows-1252.
        unsure = encoding == "cp1252" and "set `encoding`" in str(error)
        assert unsure or "could stand for decimals or for thousands" in str(error)
        read = read_table(path, ["number", "text"], ReadOptions(decimal=decimal, encoding=encoding if unsure else None))
    np.testing.assert_array_equal(columns_named(read, ["number"])["number"].numbers, frame["number"])
    assert read["text"].tolist() == frame["text"].tolist()


@pytest.mark.parametrize("suffix", WRITERS)
def test_any_damage_gives_a_cohort_or_a_study_error(tmp_path, suffix):
    WRITERS[suffix](TRIAL, path := tmp_path / f"trial.{suffix}")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for attempt in range(25):
        damaged = bytearray(whole if attempt % 4 else whole[: rng.integers(1, len(whole))])
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        path.write_bytes(damaged)
        try:
            assert np.isfinite(cohort_of(read_table(path, WANTED)).decisions[0].x).all()
        except StudyError as error:
            assert str(error)


DECISIONS = pd.DataFrame({"=id": ["007", "=1+1", "@x", "-5"], "recommend": pd.array([1, 0, None, 1], "Int64")})


def test_written_text_stays_text(tmp_path):
    for suffix in ("csv", "tsv", "xlsx", "parquet"):
        write_table(DECISIONS, tmp_path / f"out.{suffix}")
    for suffix in ("csv", "tsv"):
        written = read_table(tmp_path / f"out.{suffix}", None).to_dict("list")
        assert written == {"'=id": ["007", "'=1+1", "'@x", "-5"], "recommend": ["1", "0", "", "1"]}
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=id", *DECISIONS["=id"]]]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), DECISIONS)


def test_writing_never_replaces_an_input_or_leaves_a_part(tmp_path):
    source = saved(tmp_path, CSV)
    (tmp_path / "link.csv").symlink_to(source)
    for frame, name, message in [
        (DECISIONS, "link.csv", "is an input, and would be overwritten"),
        (DECISIONS, "out.json", "must end in one of"),
        (DECISIONS, "table.csv/out.csv", "cannot be written"),
        (pd.DataFrame({"a": np.zeros(2**20)}), "out.xlsx", "do not fit in an Excel sheet"),
    ]:
        with pytest.raises(StudyError, match=message):
            write_table(frame, tmp_path / name, [source])
    assert source.read_text("utf-8") == CSV and len(list(tmp_path.iterdir())) == 2
