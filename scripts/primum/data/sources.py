"""The files that a study reads. Light enough for the Snakefile to import."""

from pathlib import Path

from primum.study.study_file import StudyFile, label_catalog, resolve


def other_tables(study_file: StudyFile) -> dict[str, Path]:
    """The endpoints' own tables, by their `data` as it was typed."""
    return {endpoint.data: resolve(endpoint.data) for endpoint in study_file.study.endpoints if endpoint.data}


def files_read(study_file: StudyFile) -> list[Path]:
    """The main table, the other tables, and the SAS catalogs that label them."""
    tables = [study_file.data, *other_tables(study_file).values()]
    return list(dict.fromkeys([*tables, *filter(None, map(label_catalog, tables))]))
