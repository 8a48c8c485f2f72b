"""The life of one run inside Snakemake's own process: from the study file to the closing verdict."""

import atexit
import gc
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod

from primum.study.errors import StudyError
from primum.study.study_file import StudyFile, parse_study_file, read_study_file, resolve
from primum.study.yaml_text import read_yaml
from primum.workflow import folder, launch, ownership
from primum.workflow.console import Console
from primum.workflow.faults import plain_exit
from primum.workflow.plan import Plan, delivery_folder, digest, make_plan, plan_file

STUDY_VARIABLE = "PRIMUM_STUDY"  # from `primum run`, which spares the study file Snakemake's own YAML reader
EXAMPLE = "config/doses.yaml"

_locks: dict[Path, BinaryIO] = {}  # by output, as a workflow reads a module once for each `use rule`


class Run:
    """`root` is the folder of the Snakefile. `config` counts only where another workflow uses ours as a module."""

    def __init__(self, workflow: Any, config: Mapping[str, Any], root: Path) -> None:
        self.workflow, self.config, self.root = workflow, config, root
        self.is_module = not root.samefile(Path(workflow.basedir))
        self.is_dry = workflow.output_settings.dryrun
        self.in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
        self.named = [*workflow.config_settings.configfiles, *filter(None, [os.environ.get(STUDY_VARIABLE)])]
        self.is_example = not (self.named or self.is_module)
        self.launcher = launch.command("python") if self.in_conda else launch.command()
        # A job on a cluster reads the Snakefile again, and finds the plan by this variable.
        self.variable = f"PRIMUM_PLAN_{digest(config)}" if self.is_module else "PRIMUM_PLAN"
        if self.in_conda or not workflow.is_main_process:
            os.environ.pop(launch.SERVER_VARIABLE, None)
        elif not self.is_dry:
            launch.start_server()
        with plain_exit():
            self.plan = self._open() if workflow.is_main_process else Plan.read(Path(os.environ[self.variable]))
            self.output = self.plan.source.output
            self.folder = path_for_rules(self.output)
        # Only another workflow can make the tables. Here their bytes count, and never their dates.
        self.tables = [os.path.relpath(path) for path in self.plan.digests] if self.is_module else []
        self.delivery = f"{self.folder}/{delivery_folder(self.plan.keys.delivery)}"
        os.environ[self.variable] = os.path.abspath(self.step(self.plan.keys.delivery)[-1])
        self.console = Console(
            output=self.output, quiet=bool(workflow.output_settings.quiet), verbose=workflow.output_settings.verbose
        )
        if workflow.is_main_process and not (self.is_module or self.is_dry):
            self.console.attach(logger)
            if self.in_conda:
                self.console.say("Preparing the conda environment, which takes minutes the first time")
            atexit.register(self._close)

    def step(self, key: str) -> list[str]:
        """The start of the command for a step that has this key."""
        return [*self.launcher, "primum.workflow.steps", f"{self.folder}/{plan_file(key)}"]

    def start(self) -> None:
        with plain_exit():
            folder.set_aside(self.output, self.plan)
            if not self.workflow.local_exec:
                refuse_shell_syntax([Path.cwd(), self.root, *self.workflow.config_settings.configfiles])
        # Snakemake would import it after the first job, and hold up the second. Now it is only waiting for the server.
        import_module("pandas")
        gc.freeze()  # or Python would search every library for garbage on its way out

    def finish(self) -> None:
        verdict = Path(self.delivery, "verdict.txt")
        whole_study = "all" in self.console.jobs or not self.console.jobs
        if whole_study and verdict.exists() and Path(self.delivery, "delivered.txt").exists():
            folder.tidy(self.output, self.plan)
            print(f"\n{verdict.read_text(encoding='utf-8')}")
            print(f"Report: {_shortened(self.output / 'report.html')}")

    def _close(self) -> None:
        """Snakemake calls no handler where there is no job to run."""
        if not self.console.asked_to_run:
            sys.stderr.writelines(f"{line}\n" for line in self.console.held)
        elif not (self.console.jobs or self.console.failed):
            self.console.say("Nothing to be done: the results are up to date.")
            self.finish()

    def _open(self) -> Plan:
        study = self._study()
        try:
            source = _read(study) if isinstance(study, Path) else parse_study_file(study)
            plan = make_plan(source, (self.root / "envs/primum.yaml").read_text() if self.in_conda else "")
        except (StudyError, OSError):
            if not self.is_dry:
                _disown_results(study)
            raise
        ownership.claim(source.output, ownership.RESULTS)  # Snakemake deletes a rule's outputs before it runs the rule
        if not self.is_dry:
            if source.output not in _locks:
                _locks[source.output] = folder.lock(source.output)
            folder.prepare(source.output, plan)
        return plan

    def _study(self) -> Path | Mapping[str, Any]:
        """The study's file, or its keys."""
        if self.is_module:
            return Path(self.config["study"]) if set(self.config) == {"study"} else self.config
        if given := self.workflow.config_settings.config:
            keys = ", ".join(f"`{key}`" for key in given)
            raise StudyError(
                f"Primum takes no `--config`: the study file is the whole record of a study. Set {keys} there."
            )
        if len(self.named) > 1:
            raise StudyError(f"A run takes one study file, and was given {', '.join(map(str, self.named))}.")
        if self.named:
            return Path(self.named[0])
        example = read_yaml(self.root / EXAMPLE)
        return {**example, "data": os.path.relpath(self.root / example["data"])}


def _disown_results(study: Path | Mapping[str, Any]) -> None:
    """A faulty study must not leave an earlier report where its own would be. A live run's is left alone."""
    with suppress(StudyError, OSError):
        match read_yaml(study) if isinstance(study, Path) else study:
            case {"output": str(name)} if ((output := resolve(name)) / ownership.STATE).is_dir():
                with folder.lock(output):
                    ownership.claim(output, [])  # takes over the results of version 0.1
                    folder.set_aside(output, None)


def _read(path: Path) -> StudyFile:
    try:
        return read_study_file(path)
    except StudyError:
        from primum.data.study_table import checked_study
        from primum.engine import prepare

        checked_study(path, prepare)  # names the faults of the data beside those of the settings
        raise


def _shortened(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def path_for_rules(output: Path) -> str:
    """Snakemake and shells give a meaning to braces, quotes and the like, so rules reach such a folder by a link."""
    path = str(_shortened(output))
    if re.fullmatch(r"[\w/.][\w/. -]*", path) and path != ".":
        return path
    link = Path(".snakemake", "primum", digest(str(output)))
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(output)
    return str(link)


def refuse_shell_syntax(paths: list[Path]) -> None:
    """Snakemake's cluster executors pass these paths through a shell, which would act on parts of them."""
    for path in paths:
        if found := re.search(r"""['"`$\\\n]""", str(path)):
            raise StudyError(f"A cluster cannot take the character {found[0]!r} in the path {path}. Rename it.")
