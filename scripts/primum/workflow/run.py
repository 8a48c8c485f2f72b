"""The life of one run inside Snakemake's own process: from the study file to the closing verdict."""

import logging
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from primum.study.errors import StudyError
from primum.study.study_file import StudyFile, read_study_file, resolve
from primum.study.yaml_text import read_yaml
from primum.workflow import folder, store
from primum.workflow.console import Console
from primum.workflow.faults import FULL_DISK, describe_fault, plain_exit
from primum.workflow.plan import Plan, file_digest, make_plan

STUDY_VARIABLE = "PRIMUM_STUDY"  # from `primum run`, which spares the study file Snakemake's own YAML reader
PLAN_VARIABLE = "PRIMUM_PLAN"  # for jobs on a cluster, each of which reads the Snakefile again


class Run:
    """Making one moves the process into the output folder, so that no user's path enters a rule."""

    def __init__(self, workflow: Any, example: Path) -> None:
        self.workflow = workflow
        self.origin = Path.cwd()
        self.in_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
        self.is_dry = workflow.output_settings.dryrun
        self.named = [*workflow.config_settings.configfiles, *filter(None, [os.environ.get(STUDY_VARIABLE)])]
        self.is_example = not self.named
        with plain_exit():
            self.plan: Plan = self._open(example) if workflow.is_main_process else self._join()
        os.chdir(self.plan.source.output)

    @property
    def launcher(self) -> list[str]:
        """The start of a command that runs one of the package's modules."""
        return ["python" if self.in_conda else sys.executable, "-P", str(Path(__file__).with_name("launch.py"))]

    def start(self) -> None:
        self.console.jobs = len(self.workflow.dag)
        with plain_exit():
            folder.set_aside(self.output, self.plan)
            if not self.workflow.local_exec:
                refuse_shell_syntax(
                    [self.output, Path(self.workflow.basedir), *self.workflow.config_settings.configfiles]
                )
            Path(self.plan.delivery).mkdir(parents=True, exist_ok=True)
            store.save(self.plan, Path(self.plan.file))

    def finish(self) -> None:
        wanted = {job.rule.name for job in self.workflow.dag.jobs}
        if wanted >= {"report", "deliver"}:
            folder.tidy(self.output, self.plan)
            report = self.output / "report.html"
            print(f"\n{Path(self.plan.closing_line).read_text(encoding='utf-8')}")
            print(f"Report: {report.relative_to(self.origin) if report.is_relative_to(self.origin) else report}")

    def _open(self, example: Path) -> Plan:
        path = self._study_path(example)
        try:
            plan = make_plan(_read(path), self._software())
        except (StudyError, OSError):
            self._disown_results(_named_output(path))
            raise
        self.output = plan.source.output
        if self.is_dry:
            folder.claim(self.output)
        else:
            self.lock = folder.lock(self.output)
        os.environ[PLAN_VARIABLE] = str(self.output / plan.file)
        self._take_over_screen()
        return plan

    def _join(self) -> Plan:
        plan: Plan = store.load(Path(os.environ[PLAN_VARIABLE]))
        return plan

    def _study_path(self, example: Path) -> Path:
        settings, named = self.workflow.config_settings, self.named
        if settings.config:
            keys = ", ".join(f"`{key}`" for key in settings.config)
            raise StudyError(
                f"Primum takes no `--config`: the study file is the whole record of a study. Set {keys} there."
            )
        if len(named) > 1:
            raise StudyError(f"A run takes one study file, and was given {len(named)}: {', '.join(map(str, named))}.")
        return Path(named[0]) if named else example

    def _software(self) -> list[str]:
        """What shapes a result beside the package itself: the rules, and the conda environment if it is used."""
        root = Path(self.workflow.basedir)
        files = [root / "Snakefile", *sorted(root.glob("rules/*.smk"))]
        return [file_digest(path) for path in files + (sorted(root.glob("envs/*.yaml")) if self.in_conda else [])]

    def _disown_results(self, output: Path | None) -> None:
        """A faulty study must not leave an earlier report where its own would be. A live run's is left alone."""
        if output and folder.is_ours(output) and not self.is_dry:
            with suppress(StudyError, OSError), folder.lock(output):
                folder.set_aside(output, None)

    def _take_over_screen(self) -> None:
        settings = self.workflow.output_settings
        self.console = Console(
            explain=self._explain, up_to_date=self.finish, quiet=bool(settings.quiet), verbose=settings.verbose
        )
        # Or each line that does not fit into the log on a full disk prints a traceback.
        logging.raiseExceptions = False
        for handler in self.workflow.logger_manager.logger.handlers:
            if handler.name == "DefaultStreamHandler" and not self.is_dry:
                handler.filters.insert(0, self.console)

    def _explain(self, error: str) -> str:
        with suppress(OSError):
            folder.set_aside(self.output, self.plan)
        for code in FULL_DISK:
            if os.strerror(code) in error:
                return describe_fault(OSError(code, error))
        return folder.recorded_fault(self.output)


def refuse_shell_syntax(paths: list[Path]) -> None:
    """Snakemake's cluster executors pass these paths through a shell, which would act on parts of them."""
    for path in paths:
        if found := re.search(r"""['"`$\\\n]""", str(path)):
            raise StudyError(f"A cluster cannot take the character {found[0]!r} in the path {path}. Rename it.")


def _read(path: Path) -> StudyFile:
    try:
        return read_study_file(path)
    except StudyError:
        from primum.commands import check

        check(path)  # names the faults of the data beside those of the settings
        raise


def _named_output(path: Path) -> Path | None:
    """The output of a study file that has faults, where it can be made out."""
    with suppress(StudyError, OSError):
        match read_yaml(path):
            case {"output": str(output)}:
                return resolve(output)
    return None
