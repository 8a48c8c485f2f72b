"""The `primum` command."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from primum import __version__
from primum.study.errors import StudyError
from primum.workflow.faults import plain_exit

if TYPE_CHECKING:
    from primum.study.study_file import ReadOptions

READING = {
    "--encoding": "such as utf-8 or cp1252",
    "--separator": "between the columns of a text file",
    "--decimal": "the decimal mark",
    "--header-row": "the row with the column names, from 1",
    "--sheet": "of a workbook",
}


def workflow_root() -> Path:
    """The folder of the Snakefile: inside an installed package, or the top of a checkout."""
    package = Path(__file__).resolve().parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]


def run(arguments: argparse.Namespace) -> None:
    from primum.workflow.launch import start_server

    if arguments.slurm and not find_spec("snakemake_executor_plugin_slurm"):
        raise StudyError(
            "`--slurm` needs Primum's `slurm` extra. Install it with: pip install snakemake-executor-plugin-slurm"
        )
    start_server()  # it imports the libraries while Snakemake starts

    from snakemake.cli import args_to_api, parse_args
    from snakemake.exceptions import CliException
    from snakemake.utils import available_cpu_count

    from primum.workflow.run import STUDY_VARIABLE

    root = workflow_root()
    flags = ["--snakefile", root / "Snakefile", "--workflow-profile", root / "profiles" / "default"]
    if arguments.slurm:
        flags += ["--profile", root / "profiles" / "slurm"]
    if arguments.cores:
        flags += ["--cores", arguments.cores]
    # Snakemake names its profile on standard error, which is kept for what went wrong.
    try:
        with redirect_stderr(io.StringIO()) as said:
            parser, settings = parse_args([*arguments.snakemake_flags, *map(str, flags)])
    except SystemExit:
        sys.exit("".join(said.getvalue().splitlines()[-1:]))
    except CliException as fault:
        raise StudyError(f"{fault} Snakemake's flags go after the study file.") from None
    if settings.report and (
        settings.report.name == "report.html" or Path(settings.directory or "", settings.report).exists()
    ):
        raise StudyError(
            "Every run writes Primum's report. `--report` asks for Snakemake's own account of the jobs instead: "
            "give it a file that does not exist yet, as in `--report jobs.html`."
        )
    os.environ[STUDY_VARIABLE] = str(arguments.study.absolute() if settings.directory else arguments.study)
    if not (settings.cores or settings.jobs or settings.executor):
        settings.cores = available_cpu_count()
    sys.exit(0 if args_to_api(settings, parser) else 1)


def init(arguments: argparse.Namespace) -> None:
    from primum import commands

    commands.init(arguments.data, arguments.output, _read_options(arguments))
    print(f"Wrote {arguments.output}. Fill it in, then check it with `primum check`.")


def check(arguments: argparse.Namespace) -> None:
    from primum import commands

    print(commands.check(arguments.study))


def predict(arguments: argparse.Namespace) -> None:
    from primum import commands

    print(commands.predict(arguments.policy, arguments.patients, arguments.output, _read_options(arguments)))


def evaluate(arguments: argparse.Namespace) -> None:
    from primum import commands

    print(commands.evaluate(arguments.policy, arguments.study))


def _read_options(arguments: argparse.Namespace) -> "ReadOptions":
    from primum.study.study_file import ReadOptions, parse_read_options

    given = {field.name: getattr(arguments, field.name) for field in fields(ReadOptions)}
    return parse_read_options({name: value for name, value in given.items() if value is not None})


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="primum", description="Learn whom to treat, under a cap on harm.")
    parser.add_argument("--version", action="version", version=f"primum {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(action: Callable[[argparse.Namespace], None], about: str, **files: str) -> argparse.ArgumentParser:
        command = commands.add_parser(action.__name__, help=about, description=about, allow_abbrev=False)
        command.set_defaults(action=action)
        for name, meaning in files.items():
            command.add_argument(name, type=Path, help=meaning)
        return command

    starting = add(init, "write a study file from a table's columns", data="the table, or a folder of ADaM tables")
    starting.add_argument("--output", "-o", type=Path, default=Path("study.yaml"), help="default: study.yaml")
    add(check, "check a study and its data, and show what a run would use", study="the study file")
    running = add(run, "learn and certify a rule, and write the report", study="the study file")
    running.add_argument("--cores", "-c", nargs="?", const="all", metavar="N", help="default: all")
    running.add_argument("--slurm", action="store_true", help="submit the jobs to Slurm")
    running.epilog = "Other flags after the study file, such as --dry-run, pass to Snakemake."
    predicting = add(predict, "apply a saved rule to new patients", policy="a policy.json", patients="their table")
    predicting.add_argument("--output", "-o", type=Path, required=True, help="the table of decisions to write")
    add(evaluate, "estimate a saved rule's effects in another study", policy="a policy.json", study="that study's file")
    for command in (starting, predicting):
        reading = command.add_argument_group("where the table is ambiguous")
        for flag, meaning in READING.items():
            reading.add_argument(flag, type=int if flag == "--header-row" else str, help=meaning)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser()
    arguments, others = parser.parse_known_args(argv)
    arguments.snakemake_flags = others
    if others and arguments.action is not run:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    with plain_exit():
        arguments.action(arguments)
