"""Studies whose reports the tests read. Each is learned once."""

import base64
import html
import re
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from primum.data.clean import clean
from primum.engine import run_stages
from primum.report import write_report
from primum.simulate import one_decision, two_decisions
from primum.study.study_file import parse_study

ROOT = Path(__file__).parents[2]
MARKUP = "<script>alert(1)</script>"
DOLLARS = "$5^{x$ & co_"
LEVEL = "<b>$a$</b>"
LONG = "a_name_with_no_place_to_break_" * 4


def example(name, rows=None, **changes):
    settings = YAML(typ="safe").load(ROOT / "config" / f"{name}.yaml")
    return pd.read_csv(ROOT / "data" / f"{name}.csv", nrows=rows), {**settings, **changes}


def simulated(design, name, patients, **changes):
    scenario = design.SCENARIOS[name]
    return design.simulate(scenario, patients, 1), scenario.study() | changes


def awkward_names():
    """Hostile names in every role, a lone extreme patient, a lone level, and identifiers."""
    rng, n = np.random.default_rng(1), 1500
    size, kind, treated = rng.normal(100, 10, n), rng.choice([LEVEL, "_plain", "漢字"], n), rng.random(n) < 0.5
    size[0], kind[1] = 171.357, "lonely"
    frame = pd.DataFrame(
        {
            "who": [f"patient-{index:05}" for index in range(n)],
            "site": [f"ward-{index % 50}" for index in range(n)],
            DOLLARS: size,
            MARKUP: kind,
            LONG: rng.random(n),
            "arm": np.where(treated, "<i>on", "$off$"),
            "<u>$y$": rng.random(n) < 0.5 - treated * (0.2 * (kind == LEVEL) + 0.25 * np.sign(100 - size)),
            "<s>$h$": rng.random(n) < 0.05 + 0.05 * treated,
        }
    )
    return frame, {
        "id": "who",
        "cluster": "site",
        "subset": {"site": [f"ward-{index}" for index in range(49)]},
        "covariates": [DOLLARS, MARKUP, LONG],
        "treatment": {"column": "arm", "treated": ["<i>on"], "control": ["$off$"], "probability": 0.5},
        "outcome": {"column": "<u>$y$", "goal": "minimize"},
        "adverse_events": [{"column": "<s>$h$", "max_added_risk": 0.1}],
    }


def awkward_stages():
    frame, study = example("alcohol", 800, regimes={MARKUP: ["always", "never"], DOLLARS: ["never", "always"]})
    frame["medication"] = frame["medication"].replace("naltrexone", LEVEL)
    first, second = study["stages"]
    return frame, study | {"stages": [first | {"treatment": first["treatment"] | {"treated": [LEVEL]}}, second]}


def without_benefit(**changes):
    """Both arms have the same outcomes, but for a gain far too small to show."""
    frame, study = simulated(one_decision, "plain", 600, repeats=1, **changes)
    place = frame.groupby("treated").cumcount()
    return frame.assign(outcome=np.sin(place) + 0.02 * frame["treated"]), study


STUDIES = {
    "ivf": lambda: example("ivf"),
    "tree": lambda: example("ivf", rule="tree"),
    "nothing": lambda: example("ivf", 600, adverse_events=[{"column": "ohss", "max_added_risk": 0}], repeats=1),
    "withheld": without_benefit,
    "unproven": lambda: without_benefit(require_benefit=False),
    "limits": lambda: simulated(one_decision, "two_harms", 3000),
    "awkward": awkward_names,
    "alcohol": lambda: example("alcohol"),
    "capped": lambda: simulated(two_decisions, "capped_responders", 1500),
    "flat": lambda: simulated(two_decisions, "flat", 300),
    "awkward_stages": awkward_stages,
}


def analyse(frame, settings):
    study = parse_study(settings)
    cohort = clean(frame, study)
    return cohort, study, run_stages(cohort, study)


@cache
def analysed(name):
    return analyse(*STUDIES[name]())


@cache
def reported(name, root):
    """The report's folder under `root`, and the summary behind it."""
    cohort, study, result = analysed(name)
    write_report(cohort, study, result, root / "reports" / name)
    return root / "reports" / name, result.summary


def prose(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", page, flags=re.DOTALL)).split())


def plot_texts(folder):
    """Every piece of text in the plots that the page embeds."""
    images = re.findall(r'base64,([^"]+)"', (folder / "report.html").read_text(encoding="utf-8"))
    plots = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    return ["".join(text.itertext()) for plot in plots for text in plot.iterfind(".//{*}text")]
