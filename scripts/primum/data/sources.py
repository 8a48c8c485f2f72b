"""The files that a study reads. Light enough for the Snakefile to import."""

from pathlib import Path

from primum.study.study_file import StudyFile, resolve


def other_tables(study_file: StudyFile) -> dict[str, Path]:
    """The endpoints' own tables, by their `data` as it was typed."""
    return {endpoint.data: resolve(endpoint.data) for endpoint in study_file.study.endpoints if endpoint.data}


def files_read(study_file: StudyFile) -> list[Path]:
    """The main table, the other tables, and the SAS catalogs that label them."""
    tables = [study_file.data, *other_tables(study_file).values()]
    return list(dict.fromkeys([*tables, *filter(None, map(label_catalog, tables))]))


def label_catalog(data: Path) -> Path | None:
    """SAS keeps its value labels apart, in a catalog named after the table or `formats`."""
    catalogs = [data.with_suffix(".sas7bcat"), data.with_name("formats.sas7bcat")]
    return next((path for path in catalogs if data.suffix.lower() == ".sas7bdat" and path.is_file()), None)
