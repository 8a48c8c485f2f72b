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

from primum import engine
from primum.report import write_report
from primum.simulate import SCENARIOS
from primum.study.study_file import parse_study

ROOT = Path(__file__).parents[2]
MARKUP = "</script><script>alert(1)</script>"
DOLLARS = "$5^{x$ & co_"
LEVEL = '<b a="1">$a$</b>'
LONG = "a_name_with_no_place_to_break_" * 4
QUICK = {"repeats": 1, "grid": {"beta": [0.1]}}


def example(name, rows=None, **changes):
    settings = YAML(typ="safe").load(ROOT / "config" / f"{name}.yaml")
    frame = pd.read_csv(ROOT / settings.pop("data"), nrows=rows)
    del settings["output"]
    return frame, settings | changes


def simulated(name, patients, **changes):
    return SCENARIOS[name].draw(patients, 1), SCENARIOS[name].study() | changes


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
    return frame, QUICK | {
        "title": "</title><img src=x>",
        "id": "who",
        "cluster": "site",
        "subset": {"site": [f"ward-{index}" for index in range(49)]},
        "covariates": [DOLLARS, MARKUP, LONG],
        "treatment": {"column": "arm", "treated": ["<i>on"], "control": ["$off$"], "probability": 0.5},
        "outcome": {"column": "<u>$y$", "goal": "minimize"},
        "adverse_events": [{"column": "<s>$h$", "max_added_risk": 0.1}],
        "labels": {DOLLARS: {"unit": "<q>"}},
    }


def alike(cap, *, gain=1.0, **changes):
    """Everyone gains the same, and treatment adds 0.2 to everyone's risk."""
    rng, n = np.random.default_rng(2), 2000
    treated = np.arange(n) % 2
    frame = pd.DataFrame({"age": rng.normal(60, 10, n), "weight": rng.normal(70, 10, n), "drug": treated})
    frame["score"] = np.sin(np.arange(n) // 2) + gain * treated
    frame["rash"] = rng.random(n) < 0.05 + 0.2 * treated
    return frame, QUICK | changes | {
        "covariates": ["age", "weight"],
        "treatment": {"column": "drug", "probability": 0.5},
        "outcome": {"column": "score"},
        "adverse_events": [{"column": "rash", "max_added_risk": cap}],
    }


def competing_deaths():
    """A drug that delays relapse in the young alone, and causes bleeds that death can forestall."""
    rng, n = np.random.default_rng(3), 1500
    age, treated = rng.uniform(40, 80, n), rng.random(n) < 0.5
    relapse = rng.exponential(np.exp(3.4 + treated * (62 - age) / 14))
    bleed, death, end = rng.exponential(np.where(treated, 200, 400)), rng.exponential(200, n), rng.uniform(30, 120, n)
    first = np.array([bleed, death, end])
    frame = pd.DataFrame({"age": age, "drug": treated, "relapsed": 1 * (relapse < end), "t": np.minimum(relapse, end)})
    frame["cause"], frame["t2"] = np.array(["bleed", "death", "none"])[first.argmin(axis=0)], first.min(axis=0)
    bleeding = {"column": "cause", "name": "bleed", "event": ["bleed"], "competing": ["death"], "time": "t2"}
    return frame, QUICK | {
        "covariates": ["age"],
        "treatment": {"column": "drug", "probability": 0.5},
        "outcome": {
            "column": "relapsed",
            "name": "relapse",
            "event": [1],
            "time": "t",
            "horizon": 60,
            "event_is": "bad",
        },
        "adverse_events": [bleeding | {"horizon": 36, "max_added_risk": 0.15}],
        "labels": {"t": {"unit": "months"}, "t2": {"unit": "months"}},
    }


def seldom_followed():
    """The pair of treatments that works was given to a handful."""
    rng, n = np.random.default_rng(4), 120
    first = np.arange(n) % 2
    second = np.where(first == 1, np.arange(n) >= 14, np.arange(n) < 14).astype(int)
    frame = pd.DataFrame({"x": rng.normal(size=n), "a": first, "b": second})
    frame["y"] = rng.normal(size=n) + 6 * first - 6 * second
    stages = [{"treatment": {"column": "a"}, "covariates": ["x"]}, {"treatment": {"column": "b"}, "covariates": []}]
    return frame, {"outcome": {"column": "y"}, "stages": stages}


GUIDELINE = {"guideline": {"300 IU": "amh_ng_ml < 1", "225 IU": "amh_ng_ml < 2"}}
STUDIES = {
    "ivf": lambda: example("ivf", **QUICK),
    "doses": lambda: example("doses", regimes=GUIDELINE, **QUICK),
    "tree": lambda: example("doses", rule="tree", **QUICK),
    "nothing": lambda: example("ivf", 600, adverse_events=[{"column": "ohss", "max_added_risk": 0}], **QUICK),
    "everyone": lambda: alike(0.4),
    "anyone": lambda: alike(0.11),
    "withheld": lambda: alike(0.4, gain=0.02),
    "unproven": lambda: alike(0.4, gain=0.02, require_benefit=False),
    "limits": lambda: simulated("two_harms", 2000, **QUICK),
    "barred": lambda: simulated("drugs", 2000, **QUICK),
    "amount": lambda: simulated("amount", 1000, **QUICK),
    "survival": competing_deaths,
    "awkward": awkward_names,
    "alcohol": lambda: example("alcohol"),
    "responders": lambda: simulated("capped_responders", 1500),
    "three_stages": lambda: simulated("pain_clinic_capped", 3000),
    "two_trees": lambda: simulated("planted_twice", 2000, rule="tree"),
    "thin": seldom_followed,
}


def analyse(frame, settings):
    study = parse_study(settings)
    return engine.prepare(frame, study), study, engine.learn(frame, settings)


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
    return " ".join(html.unescape(re.sub(r"<(style|script).*?</\1>|<[^>]*>", "", page, flags=re.DOTALL)).split())


def plot_texts(folder):
    """Every piece of text in the plots that the page embeds."""
    images = re.findall(r'base64,([^"]+)"', (folder / "report.html").read_text(encoding="utf-8"))
    plots = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    return ["".join(text.itertext()) for plot in plots for text in plot.iterfind(".//{*}text")]
