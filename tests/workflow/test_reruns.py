"""Each promise of docs/cluster.md about running again."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from running import ROOT, SNAKEMAKE

from primum.workflow.ownership import RESULTS


def planned(workspace, **options):
    """The rules that a run would execute."""
    shown = workspace.run("--dry-run", **options).stdout
    return set(re.findall(r"^(\w+) +\d+$", shown, re.MULTILINE)) - {"total"}


def wait_for(workspace, pattern, process):
    while not any(workspace.output.glob(pattern)):
        assert process.poll() is None
        time.sleep(0.05)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def no_results(workspace):
    return not any((workspace.output / name).exists() for name in (*RESULTS, "figures"))


def test_a_second_run_does_nothing_from_any_folder_and_repeats_the_verdict(finished, again, tmp_path):
    before = again.stamps("[!.]*/**/*") | again.stamps("*")
    again.change(data=str(again.data), output=str(again.output))
    os.utime(again.data)
    done = again.run(cwd=tmp_path, start=SNAKEMAKE)
    assert "Nothing to be done" in done.stdout
    assert done.stdout.splitlines()[-2] == finished.first_run.stdout.splitlines()[-2]
    assert again.stamps("[!.]*/**/*") | again.stamps("*") == before


def test_a_new_cap_from_another_folder_keeps_the_fits_and_renews_the_results(finished, again, tmp_path):
    fits = again.stamps("nuisance/**/*")
    first, *others = again.settings["adverse_events"]
    wider = [first | {"max_added_risk": 2 * first["max_added_risk"]}, *others]
    again.change(adverse_events=wider, data=str(again.data), output=str(again.output))
    again.run(cwd=tmp_path)
    assert again.stamps("nuisance/**/*") == fits
    assert again.summary == again.learned().summary != finished.summary
    assert len(list(again.output.glob("refit/*"))) == 1
    assert not (again.output / "previous").exists()


def test_changed_data_rerun_everything_even_with_the_same_size_and_date(again):
    header, first, second, *rest = again.data.read_text().splitlines(keepends=True)
    stat = again.data.stat()
    again.data.write_text("".join([header, second, first, *rest]))
    os.utime(again.data, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    before = again.stamps("*")
    assert planned(again) >= {"clean", "nuisance", "grid", "select", "refit", "deliver", "report"}
    assert again.stamps("*") == before  # a dry run moves nothing


def test_a_checkout_runs_its_own_code_and_new_report_code_refits_nothing(again, tmp_path):
    checkout = tmp_path / "checkout"
    for name in ("scripts", "rules", "profiles", "envs"):
        shutil.copytree(ROOT / name, checkout / name)
    start = [*SNAKEMAKE[:-1], str(shutil.copy(ROOT / "Snakefile", checkout))]
    with (checkout / "scripts" / "primum" / "report" / "__init__.py").open("a") as module:
        module.write("verdict_sentence = lambda result: 'Edited.'\n")
    before = again.stamps("nuisance/**/*") | again.stamps("refit/**/*")
    assert "Edited." in again.run(start=start).stdout
    assert again.stamps("nuisance/**/*") | again.stamps("refit/**/*") == before


def test_a_killed_run_leaves_no_process_and_resumes_to_the_same_bytes_on_other_cores(finished, fresh, tmp_path):
    options, scratch = {"start": SNAKEMAKE}, tmp_path / ("long" * 30)
    scratch.mkdir()
    command, environment = fresh.command("--cores", "1", **options), os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=fresh.folder, env=environment) as process:
        wait_for(fresh, "logs/*/grid_*.log", process)
        (private,) = scratch.glob("primum-*")
        assert private.stat().st_mode & 0o077 == 0
        descendants = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    while any(map(is_running, descendants)):
        time.sleep(0.05)
    assert descendants and not private.exists()
    fits = fresh.stamps("nuisance/*/fold_*")
    assert no_results(fresh)
    fresh.run("--cores", "1", **options)
    assert fresh.result_bytes() == finished.result_bytes()
    assert fits.items() <= fresh.stamps("nuisance/*/fold_*").items()


def test_an_interrupted_run_stops_without_a_traceback(fresh):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "process_group": 0}
    # A suite that runs in the background would hand down its deafness to Ctrl-C.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(fresh.command(), cwd=fresh.folder, **options) as process:
        wait_for(fresh, "logs/*/nuisance_*.log", process)
        os.killpg(process.pid, signal.SIGINT)
        shown = process.communicate()[0]
    assert process.returncode != 0
    assert "The same command resumes" in shown and "Traceback" not in shown


def test_a_second_run_is_refused_while_the_first_is_alive(finished, again):
    next(again.output.glob("logs/*/deliver.log")).unlink()
    with subprocess.Popen(again.command("--forcerun", "deliver"), cwd=again.folder) as first:
        wait_for(again, "logs/*/deliver.log", first)
        first.send_signal(signal.SIGSTOP)
        try:
            again.change(seed=2)
            second = again.attempt()
        finally:
            first.send_signal(signal.SIGCONT)
    assert second.returncode == 1
    assert second.stderr.startswith("Another run is still writing to")
    assert first.returncode == 0
    assert again.result_bytes() == finished.result_bytes()


@pytest.mark.parametrize("fault", [{"covariats": []}, {"weight": "absent"}])
def test_a_failed_run_sets_the_earlier_results_aside_and_keeps_their_fits(again, fault):
    fits, report = again.stamps("nuisance/**/*"), (again.output / "report.html").read_bytes()
    settings = again.settings
    again.change(**fault)
    assert again.attempt().returncode == 1
    assert no_results(again)
    assert (again.output / "previous" / "report.html").read_bytes() == report
    assert again.stamps("nuisance/**/*") == fits
    again.settings = settings
    again.change()
    assert planned(again) == {"deliver", "report", "all"}


@pytest.mark.parametrize("room", ["8k", "80k"], ids=["before any job", "in a job"])
def test_a_full_disk_is_named(fresh, room):
    fresh.output.mkdir()
    # The mount is private to this command, and ends with it.
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    small_disk += [f'mount -t tmpfs -o size={room} tmpfs "$0" && exec "$@"', str(fresh.output)]
    if not shutil.which("unshare") or subprocess.run([*small_disk, "true"], capture_output=True).returncode:
        pytest.skip("needs a private mount")
    done = fresh.attempt(start=[*small_disk, sys.executable, "-m", "primum"])
    assert done.returncode == 1
    assert done.stderr.startswith("The disk of the output is full.")
    assert len(done.stderr.splitlines()) == 1
