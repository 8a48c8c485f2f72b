"""The tables between the rules. `docs/cluster.md` describes their columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path as File
from typing import Any

import msgspec
import numpy as np

from primum.certify.walk import Tested
from primum.data.arrays import Floats
from primum.data.cohort import Cohort
from primum.data.encoding import Feature
from primum.estimate.endpoint import Endpoint
from primum.estimate.fit import Fit
from primum.estimate.overlap import Overlap
from primum.policies.policy import Policy
from primum.policies.rule import Basis, Rule
from primum.search.path import Path, Rules
from primum.study.settings import Study
from primum.summary.evidence import Result
from primum.workflow.parquet import Block, read_records, read_value, write_patients, write_records


def write_cohort(file: File, cohort: Cohort, overlaps: Sequence[Overlap], study: Study) -> None:
    sampling = cohort.sampling
    blocks = [Block("row", cohort.rows), Block("weight", sampling.weight), Block("cluster", sampling.cluster)]
    for stage, decision in enumerate(cohort.decisions, 1):
        encoding = decision.encoding
        blocks += [
            Block(f"x_{stage}", decision.x, [*map(_feature_name, encoding.features)], patients_first=True),
            Block(f"familiar_{stage}", decision.familiar, encoding.columns, patients_first=True),
            Block(f"probability_{stage}", decision.probability, decision.arms, patients_first=True),
            *(Block(f"{name}_{stage}", getattr(decision, name)) for name in ("measured", "due", "arm", "time")),
        ]
    for endpoint, measurement in zip(study.endpoints, cohort.measurements, strict=True):
        blocks += [
            Block(f"value:{endpoint.name}", measurement.values),
            Block(f"status:{endpoint.name}", measurement.status),
            Block(f"among:{endpoint.name}", measurement.among),
            Block(f"part:{endpoint.name}", measurement.parts, endpoint.columns),
        ]
    write_patients(file, (cohort, overlaps), [blocks])


def read_cohort(file: File) -> tuple[Cohort, tuple[Overlap, ...]]:
    return read_value(file, tuple[Cohort, tuple[Overlap, ...]])


def write_fits(file: File, fits: Sequence[Fit], study: Study) -> None:
    def blocks(repeat: int, fit: Fit) -> Iterator[Block]:
        yield Block("repeat", np.full(len(fit.rows), repeat, np.int8))
        yield from (Block("patient", fit.rows), Block("held_out", fit.held_out), Block("train", fit.train))
        for stage, (chance, settings) in enumerate(zip(fit.chances, study.stages, strict=True), 1):
            yield Block(f"chance_{stage}", chance, settings.treatment.names)
        yield from _endpoint_blocks(fit.endpoints, study)

    write_patients(file, fits, [list(blocks(*numbered)) for numbered in enumerate(fits)])


def read_fits(file: File) -> tuple[Fit, ...]:
    return read_value(file, tuple[Fit, ...])


class StoredFits(Sequence[tuple[Fit, ...]]):
    """By fold, read at each use. Once pooled they are hardly needed, and would stay in memory through a job's peak."""

    def __init__(self, files: Sequence[File]) -> None:
        self.files = files

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, fold: int | slice) -> Any:
        return StoredFits(self.files[fold]) if isinstance(fold, slice) else read_fits(self.files[fold])


class Layout(msgspec.Struct):
    """What a path has beside its knots."""

    task: str
    repeat: int
    positions: Floats
    levels: Floats
    stages: int
    off_path: bool
    cell_columns: tuple[str, ...]


def write_grid(file: File, paths: Mapping[str, Sequence[Path]]) -> None:
    """Many rules share a basis, so the table numbers the bases and the metadata holds each once."""
    records, layouts, bases = [], [], dict[int, tuple[int, Basis]]()

    def columns(prefix: str, rules: Rules) -> Iterator[tuple[str, Any]]:
        for stage, rule in enumerate(rules, 1):
            number, _ = bases.setdefault(id(rule.basis), (len(bases), rule.basis))
            for name, value in (vars(rule) | {"basis": number}).items():
                yield f"{prefix}{name}_{stage}", value

    for task, repeats in paths.items():
        for repeat, path in enumerate(repeats):
            stages, names = len(path.knots[0]), tuple(path.cells[0] if path.cells else ())
            layouts.append(Layout(task, repeat, path.positions, path.levels, stages, bool(path.off_path), names))
            for knot, rules in enumerate(path.knots):
                record = {"task": task, "repeat": repeat, "knot": knot, **(path.cells[knot] if path.cells else {})}
                record.update(columns("", rules))
                record.update(columns("off_path_", path.off_path[knot] if path.off_path else ()))
                records.append(record)
    write_records(file, (layouts, [basis for _, basis in bases.values()]), records)


def read_grid(file: File) -> dict[str, tuple[Path, ...]]:
    layouts, bases = read_value(file, tuple[list[Layout], list[Basis]])
    records, paths = read_records(file), dict[str, tuple[Path, ...]]()

    def rules(knot: Mapping[str, Any], prefix: str, stages: int) -> Iterator[Rule]:
        for stage in range(1, stages + 1):
            basis, weights, threshold, beta = (knot[f"{prefix}{name}_{stage}"] for name in Rule.__match_args__)
            yield Rule(bases[basis], tuple(map(tuple, weights)), threshold, beta)

    for layout in layouts:
        knots = [record for record in records if (record["task"], record["repeat"]) == (layout.task, layout.repeat)]
        path = Path(
            knots=tuple(tuple(rules(knot, "", layout.stages)) for knot in knots),
            positions=layout.positions,
            levels=layout.levels,
            off_path=tuple(tuple(rules(knot, "off_path_", layout.stages)) for knot in knots if layout.off_path),
            cells=tuple({name: knot[name] for name in layout.cell_columns} for knot in knots if layout.cell_columns),
        )
        paths[layout.task] = (*paths.get(layout.task, ()), path)
    return paths


def write_selection(file: File, tested: Sequence[Tested]) -> None:
    write_records(file, None, [asdict(test) for test in tested])


def read_selection(file: File) -> tuple[Tested, ...]:
    return msgspec.convert(read_records(file), tuple[Tested, ...])


class Deliverable(msgspec.Struct):
    """A result without its evidence."""

    summary: dict[str, Any]
    policy: Policy


def write_result(file: File, result: Result, study: Study) -> None:
    """The patients' histories are left out, as the cohort has them."""
    evidence = result.evidence
    blocks = [Block("supported", evidence.supported), Block("followed", evidence.followed)]
    stages = tuple(replace(stage, history=stage.history.take(slice(0))) for stage in evidence.stages)
    for number, (stage, settings) in enumerate(zip(stages, study.stages, strict=True), 1):
        blocks += [
            Block(f"recommended_{number}", evidence.recommended[number - 1]),
            *(Block(f"{name}_{number}", getattr(stage, name)) for name in ("due", "arm")),
            *(Block(f"{name}_{number}", getattr(stage, name), settings.treatment.names) for name in ("open", "chance")),
        ]
    blocks += _endpoint_blocks(evidence.endpoints, study)
    write_patients(file, replace(result, evidence=replace(evidence, stages=stages)), [blocks])


def read_result(file: File, cohort: Cohort) -> Result:
    result = read_value(file, Result)
    pairs = zip(result.evidence.stages, cohort.histories, strict=True)
    stages = tuple(replace(stage, history=history) for stage, history in pairs)
    return replace(result, evidence=replace(result.evidence, stages=stages))


def read_deliverable(file: File) -> Deliverable:
    return read_value(file, Deliverable)


def _endpoint_blocks(endpoints: Sequence[Endpoint], study: Study) -> Iterator[Block]:
    for endpoint, settings in zip(endpoints, study.endpoints, strict=True):
        yield Block(f"value:{settings.name}", endpoint.values)
        for stage, (mean, of_stage) in enumerate(zip(endpoint.means, study.stages, strict=True), 1):
            yield Block(f"mean_{stage}:{settings.name}", mean, of_stage.treatment.names)
        yield Block(f"seen:{settings.name}", endpoint.seen, study.stages[-1].treatment.names)


def _feature_name(feature: Feature) -> str:
    endings = {"number": "", "blank": " is blank", "level": f"={feature.level}"}
    return feature.column + endings[feature.kind]
