"""What a report says, and what it must not."""

from dataclasses import fields, replace

import numpy as np
import pytest
from reporting import DOLLARS, LEVEL, MARKUP, analyse, analysed, plot_texts, prose, reported, simulated

from primum.report import verdict_sentence, write_report
from primum.simulate import one_decision


@pytest.fixture
def report(tmp_path_factory):
    return lambda name: reported(name, tmp_path_factory.getbasetemp())


@pytest.mark.parametrize(
    ("name", "verdict"),
    [("withheld", "no_demonstrated_benefit"), ("flat", "no_demonstrated_benefit"), ("nothing", "nothing_certifiable")],
)
def test_no_one_means_no_evidence_to_change_care(report, name, verdict):
    folder, summary = report(name)
    assert summary["verdict"] == verdict
    text = prose(folder)
    assert "No evidence to change current care" in text and "What would change this" in text
    assert "Whom to treat" not in text
    assert "no evidence to change current care" in verdict_sentence(analysed(name)[2])


def test_a_rule_without_proof_is_not_called_proven(report):
    text = prose(report("unproven")[0])
    assert "A rule with no proven benefit" in text and "Whom to treat" in text
    assert "not declared to be randomised" in text


def test_the_rule_is_described_by_what_drives_it(report):
    text = prose(report("awkward")[0])
    assert f"Low {DOLLARS}." in text
    assert "fewer with <u>$y$" in text
    assert "not declared to be randomised" not in text


def test_a_tree_is_drawn_and_spelt_out(report):
    folder, summary = report("tree")
    assert {summary["tree"]["if_yes"], summary["tree"]["if_no"]} <= set(plot_texts(folder))
    assert "Flexible rule" in prose(folder)


def test_each_limit_has_its_frontier_and_its_line(report):
    folder, summary = report("limits")
    assert {"Cap: 50", "Cap: 60", "Budget: 40%"} <= set(plot_texts(folder))
    assert prose(folder).count(") binds.") == sum(limit["binds"] for limit in summary["limits"]) > 0


def test_the_design_has_its_counts_and_the_rules_their_digits(report):
    folder, summary = report("capped")
    assert {f"{cell['patients']:,}" for cell in summary["cells"]} <= set(plot_texts(folder))
    for rule in summary["rules"]:
        assert rule["text"].removeprefix("Treat").removesuffix(".") in prose(folder)


def test_a_long_rule_becomes_a_table_of_points(tmp_path):
    cohort, study, result = analysed("alcohol")
    points = {"age": -0.25, "[sex is F]": 2.0, "craving1": 1.0, "heavy1": 0.5, "craving1 × heavy1": 0.125}
    first, *later = result.evidence.rules
    rules = replace(first, coefficients=points, threshold=-1.5), *later
    write_report(cohort, study, replace(result, evidence=replace(result.evidence, rules=rules)), tmp_path)
    assert "above −1.5; otherwise placebo. For each unit of age−0.25 If sex is F+2 For" in prose(tmp_path)


def test_every_row_is_accounted_for(report):
    assert "Rows read1,500 Left out: outside the subset−30 Patients used1,470" in prose(report("awkward")[0])


@pytest.mark.parametrize("name", ["awkward", "awkward_stages"])
def test_markup_and_dollars_stay_text(report, name):
    folder = report(name)[0]
    for text in (MARKUP, DOLLARS, LEVEL):
        assert text in prose(folder)
        assert text in plot_texts(folder)
        assert text not in (folder / "report.html").read_text(encoding="utf-8")


def test_no_patient_can_be_picked_out(report):
    folder = report("awkward")[0]
    everything = prose(folder) + " ".join(plot_texts(folder))
    for secret in ("patient-0", "ward-", "lonely", "171.3"):
        assert secret not in everything


def test_the_same_study_gives_the_same_bytes(report, tmp_path):
    write_report(*analysed("flat"), tmp_path)
    first = report("flat")[0]
    for path in (first / "report.html", *first.glob("figures/*")):
        assert path.read_bytes() == (tmp_path / path.relative_to(first)).read_bytes()


def test_the_size_does_not_grow_with_the_rows(report, tmp_path):
    cohort, study, result = analysed("ivf")
    rows, (decision,), evidence = np.tile(np.arange(len(cohort)), 100), cohort.decisions, result.evidence

    def repeated(record):
        parts = {field.name: getattr(record, field.name) for field in fields(record)}
        arrays = {k: v[rows] for k, v in parts.items() if np.shape(getattr(v, "data", ()))[:1] == (len(cohort),)}
        return replace(record, **arrays)

    large = replace(repeated(cohort), decisions=(repeated(decision),), sampling=repeated(cohort.sampling))
    evidence = replace(
        repeated(evidence), nuisances=tuple(map(repeated, evidence.nuisances)), scores=evidence.scores[:, rows]
    )
    write_report(large, study, replace(result, evidence=evidence), tmp_path)
    size, small = ((folder / "report.html").stat().st_size for folder in (tmp_path, report("ivf")[0]))
    assert size < 1.2 * small < 1_000_000


def test_two_values_that_are_not_a_risk_are_not_counted_as_patients(tmp_path):
    frame, study = simulated(one_decision, "trial", 600, repeats=1)
    write_report(*analyse(frame.assign(outcome=120 + 20 * frame["outcome"]), study), tmp_path)
    assert "Gain: outcome on average over all patients" in prose(tmp_path)
