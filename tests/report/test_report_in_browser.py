"""Each kind of report, opened in Chromium at the width of a phone."""

import re
import shutil

import pytest
from reporting import STUDIES, analysed, example, reported

import primum
from primum.report import write_evaluation

PHONE = 400
OVERFLOWING = """width => [...document.querySelectorAll("body *")]
    .filter(element => !element.closest(".scroll *") && element.getBoundingClientRect().right > width)
    .map(element => element.outerHTML.slice(0, 80))"""
# The share of each image that is not white.
INK = """() => [...document.querySelectorAll("figure img")].map(image => {
    const pen = new OffscreenCanvas(200, 200).getContext("2d");
    pen.drawImage(image, 0, 0, 200, 200);
    const {data} = pen.getImageData(0, 0, 200, 200);
    return data.filter((value, index) => index % 4 == 0 && value < 240 && data[index + 3] > 0).length / 40000;
})"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


def value_at(summary, path):
    """Adverse events stand in a path by their position."""
    for key in path.split("/"):
        summary = list(summary.values())[int(key)] if key.isdigit() else summary[key]
    return summary


def inspect(browser, folder, summary):
    page, address = browser.new_page(viewport={"width": PHONE, "height": 800}), (folder / "report.html").as_uri()
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: complaints.append(message))
    page.goto(address)

    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert complaints == []
    assert page.locator("script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert page.evaluate(OVERFLOWING, PHONE) == []

    ink = page.evaluate(INK)
    assert ink and min(ink) > 0.01
    assert len(ink) == len(list(folder.glob("figures/*.svg"))) == len(list(folder.glob("figures/*.pdf")))
    assert page.locator("figure").count() == page.locator("figure:has(img):has(figcaption)").count()
    for link in page.locator("a").all():
        assert page.locator(link.get_attribute("href")).count() == 1

    numbers = page.locator("data[data-path]").all()
    assert numbers
    for number in numbers:
        path, text = number.get_attribute("data-path"), number.inner_text()
        value, is_harm = value_at(summary, path), "added_risk" in path
        size = re.search(r"[\d,]+(\.(\d+))?", text)
        shown = 0 if text.endswith("no change") else float(size[0].replace(",", ""))
        factor = 1000 if is_harm or summary["outcome"]["yes_no"] else 1
        assert abs(shown - factor * abs(value)) <= 0.501 * 10 ** -len(size and size[2] or ""), (path, text)
        rises = (value > 0) == (is_harm or summary["outcome"]["goal"] == "maximize")
        assert value == 0 or text.endswith(("more", "higher") if rises else ("fewer", "lower")), (path, text)
    assert page.locator(".verdict .label").text_content() == summary["verdict"].replace("_", " ")
    page.close()


@pytest.mark.parametrize("name", STUDIES)
def test_a_report_stands_alone_and_tells_the_summary(browser, name, tmp_path_factory):
    inspect(browser, *reported(name, tmp_path_factory.getbasetemp()))


@pytest.mark.parametrize("name", ["ivf", "alcohol"])
def test_so_does_an_evaluation(browser, name, tmp_path):
    summary = primum.evaluate(analysed(name)[2].policy, *example(name, 1000))
    write_evaluation(summary, tmp_path)
    inspect(browser, tmp_path, summary)
