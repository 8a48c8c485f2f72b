"""Each kind of report in Chromium: what a phone shows, what prints, and what the calculator answers."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from reporting import STUDIES, analysed, example, reported

import primum
from primum.report import write_evaluation

PHONE = {"width": 390, "height": 844}
A4 = {"width": 688, "height": 1016}  # less the margins, in CSS pixels
CUT_OFF = """width => [...document.querySelectorAll("body *:not(option)")]
    .filter(e => e.getBoundingClientRect().right > width || (e.matches("td, th") && e.scrollWidth > e.clientWidth + 1))
    .map(e => e.outerHTML.slice(0, 80))"""
# The share of each image that is not white.
INK = """() => [...document.querySelectorAll("figure img")].map(image => {
    const pen = new OffscreenCanvas(200, 200).getContext("2d");
    pen.drawImage(image, 0, 0, 200, 200);
    const {data} = pen.getImageData(0, 0, 200, 200);
    return data.filter((value, index) => index % 4 == 0 && value < 240 && data[index + 3] > 0).length / 40000;
})"""
# Enter each patient as a user would, and read each decision's answer.
ENTER = """patients => patients.map(({values, due, given}) => {
    const form = document.getElementById("patient"), boxes = [...form.querySelectorAll("fieldset")];
    for (const field of form.querySelectorAll("[data-column]")) {
        const value = values[field.dataset.column], options = [...field.options ?? []];
        field.value = options.length ? (options.find(option => option.text === value) ?? options.at(-1)).value : value;
    }
    boxes.forEach((box, stage) => {
        for (const mark of box.querySelectorAll("[data-due]")) mark.checked = due[stage];
        for (const select of box.querySelectorAll("[data-given]")) select.value = given[stage];
    });
    form.dispatchEvent(new Event("input"));
    return boxes.map(box => ({...box.querySelector("output").dataset}));
})"""


@pytest.fixture(scope="module")
def tab():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        page, events = driver.chromium.launch(executable_path=path).new_page(), []
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda message: events.append(message))
        yield page, events


@pytest.fixture
def opened(tab, tmp_path_factory):
    """Opens a report, and afterwards checks that it asked for nothing else and made no complaint."""
    page, events = tab
    addresses = []

    def open_report(name=None, folder=None):
        addresses.append(((folder or reported(name, tmp_path_factory.getbasetemp())[0]) / "report.html").as_uri())
        page.emulate_media(media="screen")
        page.set_viewport_size(PHONE)
        page.goto(addresses[-1])
        return page

    events.clear()
    yield open_report
    assert events == addresses


def bottoms(page, selector):
    return page.eval_on_selector_all(selector, "found => found.map(e => e.getBoundingClientRect().bottom)")


def inspect(page, folder, summary, entry):
    assert page.locator(".verdict .label").text_content() == summary["verdict"].replace("_", " ")
    assert len(bottoms(page, ".numbers .gain, .numbers .harm")) == 1 + len(summary["caps"])
    assert max(bottoms(page, "header, .numbers, #card .warning")) <= PHONE["height"]
    assert ("Not declared to be randomised" in page.locator("header").inner_text()) != summary["randomised"]
    assert (page.locator(".checks .over").count() > 0) == ("Look closer" in page.locator("header").inner_text())

    page.evaluate("document.querySelectorAll('details').forEach(e => e.open = true)")
    assert page.evaluate(CUT_OFF, PHONE["width"]) == []
    assert page.evaluate("[...document.links].filter(a => !document.querySelector(a.hash)).map(a => a.hash)") == []
    ink = page.evaluate(INK)
    assert ink and min(ink) > 0.005
    assert len(ink) == len(list(folder.glob("figures/*.svg"))) == len(list(folder.glob("figures/*.pdf")))

    rows = page.locator(".numbers tbody td:first-of-type").all()
    effects = [entry["gain"], *entry["added_risk"].values()] if entry else ()
    for index, (row, effect, endpoint) in enumerate(zip(rows, effects, summary["endpoints"], strict=False)):
        factor = 1000 if endpoint["kind"] == "yes_no" or endpoint.get("measure") == "risk" else 1
        values = effect["estimate"], effect["upper" if index else "lower"]
        for text, value in zip(row.locator("data").all_inner_texts(), values, strict=True):
            size = re.search(r"[\d,]+(\.(\d+))?", text)
            assert abs(float(size[0].replace(",", "")) - factor * abs(value)) <= 0.501 * 10 ** -len(size[2] or "")
            rises = (value > 0) == (index > 0 or summary["outcome"]["goal"] == "maximize")
            assert text.endswith(("more", "higher") if rises else ("fewer", "lower", "less")), text


@pytest.mark.parametrize("name", STUDIES)
def test_a_phone_shows_the_verdict_gain_harm_and_warnings_and_cuts_nothing_off(opened, name, tmp_path_factory):
    folder, summary = reported(name, tmp_path_factory.getbasetemp())
    page, delivered = opened(name), not analysed(name)[2].policy.withheld
    inspect(page, folder, summary, summary["policies"]["recommended"] if delivered else None)
    assert page.locator("script").count() == 2 * delivered == 2 * page.locator("#calculator form:visible").count()
    assert page.locator(".numbers th.chosen").count() == page.locator("#choices ~ table >> nth=0 >> tr.chosen").count()
    assert page.locator(".numbers th.chosen").count() == delivered


@pytest.mark.parametrize("name", ["doses", "alcohol"])
def test_so_does_an_evaluation(opened, name, tmp_path):
    summary = primum.evaluate(analysed(name)[2].policy, *example(name, 1000))
    write_evaluation(summary, tmp_path)
    inspect(opened(folder=tmp_path), tmp_path, summary, summary["policies"]["recommended"])


def test_a_group_whose_decision_is_fixed_is_on_the_first_screen(opened):
    group = opened("ivf").locator("#card .fixed li", has_text="PCOS: yes")
    assert "all get standard" in group.inner_text()
    assert group.bounding_box()["y"] + group.bounding_box()["height"] <= PHONE["height"]


@pytest.mark.parametrize("name", ["tree", "two_trees"])
def test_a_tree_prints_on_one_page_with_its_population_gain_and_harm(opened, name):
    page = opened(name)
    page.emulate_media(media="print")
    page.set_viewport_size(A4)
    for part in (".masthead", ".tree li", "#population", ".gain", ".harm"):
        assert 0 < max(bottoms(page, f"#card {part}")) <= A4["height"]
    assert not page.locator("#calculator").is_visible()


def varied_patients(name):
    """200 of the study's patients, some with a blank, a number out of range or a level never seen."""
    frame, policy, rng = STUDIES[name]()[0].head(200).astype(object), analysed(name)[2].policy, np.random.default_rng(0)
    inputs = {item.column: item for stage in policy.stages for item in stage.encoding.inputs}
    for column, item in inputs.items():
        odd = {"number": item.high + 1, "text": "unheard of", "yes_no": None}[item.kind]
        lot = rng.random(len(frame)) * len(inputs)
        frame.loc[lot < 0.15, column] = None
        frame.loc[(lot >= 0.15) & (lot < 0.25), column] = odd
        if any(feature.kind == "blank" for feature in item.features):
            frame.loc[::7, column] = None
    return frame, policy, inputs


def as_entered(row, policy, inputs):
    def words(value, kind):
        if pd.isna(value):
            return ""
        return ("yes" if value in (1, "yes") else "no") if kind == "yes_no" else str(value)

    def arm(treatment):
        level = row[treatment.column]
        if pd.isna(level) or not treatment.arms[0].levels:
            return "" if pd.isna(level) else str(int(level))
        return next(str(index) for index, arm in enumerate(treatment.arms) if str(level) in arm.levels)

    return {
        "values": {column: words(row[column], item.kind) for column, item in inputs.items()},
        "due": [
            bool(row[s.randomised] == 1 if s.randomised else pd.notna(row[s.treatment.column])) for s in policy.stages
        ],
        "given": [arm(stage.treatment) for stage in policy.stages],
    }


@pytest.mark.parametrize(
    "name", ["ivf", "doses", "tree", "barred", "awkward", "alcohol", "responders", "three_stages", "two_trees"]
)
def test_the_calculator_agrees_with_predict(opened, name):
    frame, policy, inputs = varied_patients(name)
    answers = opened(name).evaluate(ENTER, [as_entered(row, policy, inputs) for _, row in frame.iterrows()])
    decisions = policy.predict(frame)
    expected = decisions.filter(regex="^recommend").fillna(-1).to_numpy(int)
    states = np.array([[answer["state"] for answer in patient] for patient in answers])
    arms = np.array([[int(answer["arm"] or 0) for answer in patient] for patient in answers])
    declined = np.isin(states, ("unsupported", "incomplete"))
    declined[:, 0] |= states[:, 0] == "empty"

    np.testing.assert_array_equal(np.where((states == "give") | declined, arms, -1), expected)
    np.testing.assert_array_equal(~declined.any(axis=1), decisions["supported"])
    assert 10 < decisions["supported"].sum() < 190 and len(np.unique(expected[decisions["supported"]])) > 1


def test_the_calculator_speaks_as_values_are_typed(opened):
    page = opened("ivf")
    answer = page.locator("output")
    assert answer.inner_text() == "Enter the values above."
    page.get_by_label("AMH").fill("0.8")
    assert "Still needed: age" in answer.inner_text() and "gives" not in answer.inner_text()
    page.get_by_label("Age").fill("30")
    page.get_by_label("Antral").fill("8")
    page.get_by_label("PCOS").select_option(label="no")
    page.get_by_label("Cause").select_option(index=1)
    assert answer.inner_text().startswith("The rule gives high") and "not recorded: BMI" in answer.inner_text()
    page.get_by_label("Age").fill("300")
    assert "No recommendation" in answer.inner_text() and "Outside the values studied: age" in answer.inner_text()
    page.get_by_role("button", name="Clear").click()
    page.wait_for_selector("output[data-state=empty]")
