"""The steps of a study. `learn` takes them in one process, and the workflow takes each as a job.

    prepare → find_overlaps → fit[fold] → solve[fold] → select → refit

Each step imports what only it needs, because most jobs are short and pay for every import.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from primum.certify.candidates import Candidates, Splits
from primum.certify.certificate import Certificate, certify
from primum.certify.refit import Refit
from primum.certify.walk import EVERYONE, Tested, check_fixed, walk
from primum.data.cohort import Cohort
from primum.data.sampling import effective_count
from primum.estimate.arms import Options, options_of, refuse_without_control, stages_of
from primum.estimate.basis import stage_terms
from primum.estimate.fit import SHAPING_PARTS, TREE_PARTS, Fit, cross_fitted, pooled, training_rows
from primum.estimate.overlap import Overlap, find_overlaps
from primum.estimate.quantities import quantities_of
from primum.estimate.scores import Scorer
from primum.search.applied import PatientGroup, from_best_start
from primum.search.path import Path
from primum.search.training import Training
from primum.study.settings import Study
from primum.study.syntax import rule_columns
from primum.study.wording import Faults
from primum.summary.evidence import Result

if TYPE_CHECKING:
    import pandas as pd

    from primum.estimate.learners import Covariates

__all__ = ["find_overlaps", "fit", "learn", "one_thread", "prepare", "refit", "select", "solve"]

DECISION, SMOOTH, TREE = "decision", "smooth", "tree"

Tables = Mapping[str, "pd.DataFrame"]
Fits = Sequence[Sequence[Fit]]  # folds by repeats
Paths = Sequence[Mapping[str, Sequence[Path]]]  # by fold, task and repeat


def learn(frame: "pd.DataFrame", study: Mapping[str, Any], tables: Tables | None = None) -> Result:
    """Learn and certify a treatment rule.

    `study` holds the keys of a study file, without `data` and `output`. `tables` holds those that endpoints name.
    """
    from tqdm import tqdm

    from primum.estimate.nuisances import covariates_of
    from primum.study.study_file import parse_study

    settings = parse_study(study)
    # Shown only on a terminal, and only once the work has taken two seconds.
    folds = partial(tqdm, settings.all_folds, unit="fold", delay=2, disable=None, leave=False)
    with one_thread():
        cohort = prepare(frame, settings, tables)
        overlaps, covariates = find_overlaps(cohort, settings), covariates_of(cohort, settings)
        fits = [fit(cohort, settings, overlaps, fold, covariates) for fold in folds(desc="Fitting the models")]
        del covariates
        paths = [solve(cohort, settings, overlaps, fits[fold], fold) for fold in folds(desc="Searching for rules")]
        return refit(cohort, settings, overlaps, fits, paths, select(cohort, settings, overlaps, fits, paths))


def one_thread() -> AbstractContextManager[Any]:
    """Sums taken in one order give the same bytes on any number of cores."""
    from threadpoolctl import threadpool_limits

    import_module("scipy.linalg")  # the limit holds only for libraries that are already loaded
    return cast(AbstractContextManager[Any], threadpool_limits(1))


def prepare(frame: "pd.DataFrame", study: Study, tables: Tables | None = None) -> Cohort:
    """The study's patients, or a StudyError that lists the faults."""
    from primum.data.clean import clean
    from primum.estimate import losses, sequence_faults

    cohort = clean(frame, study, tables)
    faults = Faults(losses.faults(cohort, study))
    if len(study.stages) > 1:
        faults += sequence_faults.faults(cohort, study)
    faults.refuse()
    return cohort


def fit(
    cohort: Cohort, study: Study, overlaps: Sequence[Overlap], fold: int, covariates: Sequence["Covariates"] = ()
) -> tuple[Fit, ...]:
    """For each repeat of the split. It reads no limit. `covariates` only saves work that the folds share."""
    from primum.estimate.nuisances import covariates_of, fit_fold

    options, covariates = options_of(cohort, study, overlaps, capped=False), covariates or covariates_of(cohort, study)
    refuse_without_control(cohort, options)
    splits = training_rows(cohort, study, fold)
    return tuple(fit_fold(cohort, study, overlaps, options, covariates, train) for train in splits)


def solve(
    cohort: Cohort, study: Study, overlaps: Sequence[Overlap], fits: Sequence[Fit], fold: int
) -> dict[str, tuple[Path, ...]]:
    """One fold's paths, by task and repeat. A smooth policy barely changes with the split, so has one repeat."""
    options, paths = options_of(cohort, study, overlaps), dict[str, tuple[Path, ...]]()
    for repeat, fitted in enumerate(fits):
        training = training_of(cohort, study, options, fitted.take(fitted.train), shaping=fold == study.folds)
        for task, path in search(training, study, shaping=fold == study.folds, smooth=repeat == 0).items():
            paths[task] = (*paths.get(task, ()), path)
    return paths


def search(
    training: Training, study: Study, *, shaping: bool = False, smooth: bool = True, floors: bool = False
) -> dict[str, Path]:
    """The one place that knows which search serves which study."""
    if shaping:
        from primum.search import tree

        paths = {TREE: tree.search_path(training, study)}
    elif len(study.stages) > 1:
        from primum.search import assisted

        paths = {DECISION: assisted.search_path(training, study)}
    else:
        from primum.search.pluc.solve import search_paths

        betas = sorted(study.betas) if smooth else []
        names = [DECISION, *(f"{SMOOTH}_beta_{beta!r}" for beta in betas)]
        paths = dict(zip(names, search_paths(training, study, betas, floors=floors), strict=True))
    return {task: from_best_start(path, training) for task, path in paths.items()}


def select(cohort: Cohort, study: Study, overlaps: Sequence[Overlap], fits: Fits, paths: Paths) -> tuple[Tested, ...]:
    """Test the limits on held-out patients."""
    scorer = scorer_of(cohort, study, options_of(cohort, study, overlaps), cross_fitted(fits[: study.folds]))
    tested, confidence = check_fixed(scorer, study)
    for kind, tasks in tasks_by_kind(paths).items():
        candidates = candidates_of(tasks, fits, paths, scorer)
        tested += walk(kind, candidates, study, study.confidence if kind == SMOOTH else confidence)
    return tuple(tested)


def refit(
    cohort: Cohort, study: Study, overlaps: Sequence[Overlap], fits: Fits, paths: Paths, tested: Sequence[Tested]
) -> Result:
    """Search again on every patient, and choose. A tree is not refitted: the one that was tested is delivered."""
    from primum.summary.study_summary import Findings

    options = options_of(cohort, study, overlaps)
    scorer = scorer_of(cohort, study, options, cross_fitted(fits[: study.folds]))
    training = training_of(cohort, study, options, pooled(fits[: study.folds]))
    refitted = search(training, study, floors=True) | ({TREE: paths[-1][TREE][0]} if study.rule == "tree" else {})
    sample = PatientGroup(training.stages)
    certificates: dict[str, Certificate] = {}
    for kind, tasks in tasks_by_kind(paths).items():
        pairs = zip(tasks, candidates_of(tasks, fits, paths, scorer), strict=True)
        refits = [Refit(refitted[task], candidates, training.scorer, sample) for task, candidates in pairs]
        own = [test for test in tested if test.task == kind or (test.task == EVERYONE and kind != SMOOTH)]
        certificates[kind] = certify(refits, own, scorer, study)
        refits[0].candidates.splits.release()
    findings = Findings(
        cohort=cohort,
        study=study,
        overlaps=overlaps,
        options=options,
        scorer=scorer,
        training=training,
        rule=certificates.get(TREE, certificates[DECISION]),
        flexible=certificates[DECISION],
        smooth=certificates.get(SMOOTH),
    )
    return findings.result(repeats=len(fits[0]))


def tasks_by_kind(paths: Paths) -> dict[str, list[str]]:
    """Each kind gets one certificate; the smooth policy's chooses among its β."""
    kinds: dict[str, list[str]] = {}
    for task in sorted({task for fold in paths for task in fold}):
        kinds.setdefault(task.partition("_")[0], []).append(task)
    return kinds


def candidates_of(tasks: Sequence[str], fits: Fits, paths: Paths, scorer: Scorer) -> list[Candidates]:
    folds = {fold: by_task for fold, by_task in enumerate(paths) if tasks[0] in by_task}
    used = [fits[fold][: len(by_task[tasks[0]])] for fold, by_task in folds.items()]
    splits = Splits([[fitted.rows[fitted.held_out] for fitted in repeats] for repeats in used], scorer)
    return [Candidates([by_task[task] for by_task in folds.values()], splits) for task in tasks]


def scorer_of(cohort: Cohort, study: Study, options: Sequence[Options], fitted: Fit) -> Scorer:
    rows = slice(None) if len(fitted.rows) == len(cohort) else fitted.rows
    stages = stages_of(cohort, options, fitted.chances, rows)
    return Scorer(
        tuple(stages), quantities_of(cohort, study, stages, fitted.endpoints, rows), cohort.sampling.take(rows)
    )


def training_of(
    cohort: Cohort, study: Study, options: Sequence[Options], fitted: Fit, *, shaping: bool = False
) -> Training:
    stages = range(len(study.stages))
    columns = [rule_columns(study, stage) for stage in stages]
    tested_share = 1 - SHAPING_PARTS / TREE_PARTS if shaping else 1.0
    return Training(
        scorer=scorer_of(cohort, study, options, fitted),
        inputs=tuple(tuple(f for f in cohort.histories[k].features if f.column in columns[k]) for k in stages),
        terms=tuple(stage_terms(cohort, study, k, for_rule=True) for k in stages) if len(stages) > 1 else (),
        limits=np.array(study.limits, dtype=float),
        confidence=study.confidence,
        size=effective_count(cohort.sampling.weight) * tested_share,
        seed=study.seed,
    )
