"""What a report says, and what it must not."""

import re
import subprocess
import sys

import numpy as np
import pytest
from reporting import DOLLARS, LEVEL, MARKUP, QUICK, STUDIES, analyse, analysed, plot_texts, prose, reported, simulated

from primum.report import verdict_sentence, write_report
from primum.report.names import Names
from primum.report.question import Question
from primum.report.study_report import subset_words
from primum.study.study_file import parse_study


@pytest.fixture
def report(tmp_path_factory):
    return lambda name: reported(name, tmp_path_factory.getbasetemp())


@pytest.mark.parametrize(
    ("name", "verdict"), [("withheld", "no_demonstrated_benefit"), ("nothing", "nothing_certifiable")]
)
def test_a_withheld_rule_means_no_evidence_to_change_care(report, name, verdict):
    folder, summary = report(name)
    assert summary["verdict"] == verdict
    text = prose(folder)
    assert "No evidence to change current care" in text and "What would change this" in text
    assert "Who gets which" not in text and "For one patient" not in text and "(chosen)" not in text
    assert "no evidence to change current care" in verdict_sentence(analysed(name)[2])


def test_a_rule_without_proof_is_not_called_proven(report):
    text = prose(report("unproven")[0])
    assert "A rule with no proven benefit" in text and "The rule has no proven benefit." in text


def test_a_study_too_thin_for_a_bound_says_so(report):
    folder, summary = report("thin")
    assert summary["too_thin"]
    assert "Too few patients to say" in prose(folder) and "too few patients for a bound" in prose(folder)


def test_no_subgroup_is_a_finding_where_all_gain_alike(report):
    folder, summary = report("anyone")
    assert summary["verdict"] == "certified" and not summary["personalisation"]["shown"]
    assert re.search(
        r"Giving everyone drug is over the cap\. .{3,20} can have it, and the data do not show", prose(folder)
    )
    assert "No subgroup is shown to gain more" in prose(folder)
    assert "leans most on" not in prose(folder).partition("This is no finding")[0] and not list(
        folder.glob("figures/d*")
    )


def test_a_fixed_policy_is_shown_once(report):
    folder, summary = report("everyone")
    text = prose(folder).partition("The choices side by side")[2]
    assert summary["fixed_arm"] == "yes" and "Give everyone drug" in prose(folder)
    assert text.count("Drug for all") == 1 and "At random" not in text and "Ignoring the limits" not in text


def test_the_control_is_named_and_every_arm_and_regime_stands_beside_the_rule(report):
    text = prose(report("doses")[0])
    assert "giving everyone 150 IU FSH" in text and "treating no one" not in text and "(simulated)" in text
    assert "225 IU FSH for all" in text and "300 IU FSH for all" in text
    assert "300 IU FSH if amh_ng_ml < 1, else 225 IU FSH if amh_ng_ml < 2, else 150 IU FSH" in text
    assert (
        f"the rule gives {report('doses')[1]['differences'][0]['gain']['augmented_ipw']['estimate']:.2f} higher" in text
    )


def test_times_are_told_in_time_with_their_curves(report):
    folder, summary = report("survival")
    text, gain = prose(folder), summary["policies"]["recommended"]["gain"]["estimate"]
    assert f"time before relapsemean, over 60 months {gain:.1f} months more" in text
    assert "per 1,000 patients, by 36 months; cap 150" in text
    curves = {path.stem for path in folder.glob("figures/curves*.svg")}
    assert curves == {"curves-outcome", "curves-harm-1", "curves-harm-1-competing"}
    treated = analysed("survival")[0].decisions[0].arm.sum()
    assert {"The rule", "Drug", "No drug", "Patients at risk", f"{treated:,}"} <= set(plot_texts(folder))


def test_each_limit_has_its_frontier_and_its_line(report):
    folder, summary = report("limits")
    assert {"Cap: 50", "Cap: 60", "Budget: 40%"} <= set(plot_texts(folder))
    assert prose(folder).count(") binds.") == sum(limit["binds"] for limit in summary["limits"]) > 0


def test_hidden_confounding_is_given_where_treatment_was_not_randomised(report):
    folder, summary = report("limits")
    assert f"To undo the bound{100 * summary['sensitivity']['gain']['bound']:.2g}%" in prose(folder)
    assert "hidden confounding" not in prose(report("ivf")[0])


def test_an_amount_is_not_counted_per_thousand(report):
    folder, summary = report("amount")
    assert f"mean; cap {next(iter(summary['caps'].values())):g} " in prose(folder)


def test_the_design_has_its_counts_and_the_rules_their_digits(report):
    folder, summary = report("alcohol")
    text = prose(folder).replace("−", "-")
    assert "Naltrexone, then intensive therapy" in text and "No harm was measured" in text
    assert all(f"{cell['patients']:,}" in text for cell in summary["cells"])
    assert all(f"{points:+.15g}" in text for rule in summary["rules"] for points in rule["coefficients"].values())


def test_many_regimes_do_not_drown_the_reader(report):
    folder, summary = report("three_stages")
    embedded = [regime for regime in summary["regimes"] if regime["kind"] == "embedded"]
    alike = sum(regime["like_best"] and not regime["too_few"] for regime in embedded) - 1
    assert f"{alike} of the others cannot be told from it" in prose(folder)
    assert f"The other {len(embedded) - 5}" in prose(folder)


def test_a_tree_is_drawn_with_the_policys_own_cuts(report):
    root = analysed("tree")[2].policy.stages[0].rule.basis.root
    cut = f"AMH ≤ {root.threshold:g} ng/ml"
    assert cut in plot_texts(report("tree")[0]) and cut in prose(report("tree")[0])


def test_every_row_is_accounted_for(report):
    assert "Rows read1,500 Left out: outside the subset−30 Patients used1,470" in prose(report("awkward")[0])


def test_markup_and_dollars_stay_text(report):
    folder = report("awkward")[0]
    assert all(text in prose(folder) for text in (MARKUP, DOLLARS, LEVEL))
    assert all(text in "".join(plot_texts(folder)) for text in (MARKUP, DOLLARS))  # a long name takes two lines
    source = (folder / "report.html").read_text(encoding="utf-8")
    assert not any(markup in source for markup in (MARKUP, LEVEL, "<i>on", "<q>", "<img src=x>"))


def test_no_patient_can_be_picked_out(report):
    folder = report("awkward")[0]
    everything = (folder / "report.html").read_text(encoding="utf-8") + " ".join(plot_texts(folder))
    for secret in ("patient-0", "ward-", "lonely", "171.3"):
        assert secret not in everything


def test_a_condition_on_identifiers_or_clusters_is_not_quoted():
    def words(subset):
        return subset_words(parse_study(STUDIES["awkward"]()[1] | {"subset": subset}), Names({}))

    assert words("who != 'patient-00007' and age > 18") == "patients chosen by who and age"
    assert words("SITE != 'ward-3'") == "patients chosen by SITE"
    assert words("age > 18") == "age > 18"


def test_a_printed_tree_says_for_how_many_it_does_not_hold(report, tmp_path):
    """The tree gives C to patients with kidney disease, none of whom ever had it."""
    frame, settings = simulated("drugs_no_cap", 3000, rule="tree", rule_inputs=["x1", "x4"], **QUICK)
    cohort, study, result = analyse(frame, settings)
    write_report(cohort, study, result, tmp_path)
    by_the_tree = result.policy.predict(frame.assign(kidney_disease="no"))["recommend"]
    excepted = (by_the_tree != result.policy.predict(frame)["recommend"]).mean()
    assert excepted > 0.05 and f"This does not hold for {excepted:.0%} of patients" in prose(tmp_path)
    assert "does not hold" not in prose(report("two_trees")[0])


def test_covariates_with_one_label_each_keep_their_points(tmp_path):
    labels = {column: {"name": "craving"} for column in ("craving1", "heavy1")}
    cohort, study, result = analyse(*simulated("alcohol", 4000, labels=labels))
    write_report(cohort, study, result, tmp_path)
    assert all(f"For each unit of craving ({column})" in prose(tmp_path) for column in labels)


def test_an_arms_budget_counts_every_decision():
    _, study, result = analysed("three_stages")
    summary = result.summary | {"budgets": [{"arm": "B", "share": 0.5}]}
    question = Question.of(summary, [stage.treatment for stage in study.stages], Names({}))
    assert question.arm_words["B"] == "a1 = B, a2 = B or a3 = B"
    assert [question.over_budget(summary["arms"][arm]) for arm in "AB"] == [False, True]


def test_the_same_study_gives_the_same_bytes(report, tmp_path):
    write_report(*analysed("ivf"), tmp_path)
    first = report("ivf")[0]
    for path in (first / "report.html", *first.glob("figures/*")):
        assert path.read_bytes() == (tmp_path / path.relative_to(first)).read_bytes()


def test_the_size_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for patients in (3000, 30_000):
        write_report(*analyse(*simulated("trial", patients, **QUICK)), tmp_path)
        sizes.append((tmp_path / "report.html").stat().st_size)
    assert sizes[1] < 1.5 * sizes[0] < 1_000_000


def test_two_values_that_are_not_a_risk_are_not_counted_as_patients(tmp_path):
    frame, study = STUDIES["everyone"]()
    study["outcome"]["goal"] = "maximize"
    write_report(*analyse(frame.assign(score=np.where(frame["score"] > 0.5, 140, 120)), study), tmp_path)
    assert "Gain: scoremean" in prose(tmp_path)


def test_the_report_imports_no_heavy_library():
    code = "import sys, primum.report; print({'matplotlib', 'pandas', 'sklearn', 'lightgbm'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
