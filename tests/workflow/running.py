"""Small studies, run as a user runs them."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import primum
from primum.study.schema import conform, schema
from primum.study.yaml_text import read_yaml

ROOT = Path(__file__).parents[2]
PRIMUM = [sys.executable, "-m", "primum"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
RESULTS = ("summary.json", "policy.json", "recommendations.parquet")
# A shell or Snakemake would act on each part of this name if it took it for anything but text.
AWKWARD = "a b'c\"d{fold}$HOME;`e`é"


@dataclass
class Workspace:
    folder: Path
    settings: dict

    @classmethod
    def of_example(cls, name, folder, rows, **changes):
        settings = conform(read_yaml(ROOT / "config" / f"{name}.yaml"), schema())
        folder.mkdir(exist_ok=True)
        lines = (ROOT / settings["data"]).read_text().splitlines(keepends=True)
        workspace = cls(folder, settings | {"data": f"{AWKWARD}.csv", "output": f"{AWKWARD} out", "folds": 2})
        workspace.data.write_text("".join(lines[: rows + 1]))
        workspace.change(**changes)
        return workspace

    @property
    def study(self):
        return self.folder / f"{AWKWARD}.yaml"

    @property
    def data(self):
        return self.folder / self.settings["data"]

    @property
    def output(self):
        return self.folder / self.settings["output"]

    @property
    def summary(self):
        return json.loads((self.output / "summary.json").read_text())

    def change(self, **changes):
        self.settings = self.settings | changes
        self.study.write_text(json.dumps(self.settings))

    def command(self, *flags, start=PRIMUM):
        return [*start, *(["run"] if "primum" in start else ["--configfile"]), str(self.study), "--cores", "2", *flags]

    def attempt(self, *flags, start=PRIMUM, **options):
        options = {"cwd": self.folder, "capture_output": True, "text": True, "timeout": 600} | options
        return subprocess.run(self.command(*flags, start=start), **options)

    def run(self, *flags, **options):
        done = self.attempt(*flags, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def result_bytes(self):
        return {name: (self.output / name).read_bytes() for name in RESULTS}

    def stamps(self, pattern):
        """What tells a file from another one written in its place."""
        files = [path for path in self.output.glob(pattern) if path.is_file()]
        assert files, pattern
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}

    def files(self):
        return {path.relative_to(self.output).as_posix() for path in self.output.rglob("*") if path.is_file()}

    def learned(self):
        """The same study through `primum.learn`."""
        return primum.learn(pd.read_csv(self.data, dtype=str, keep_default_na=False), self.settings)
