"""Data that are lost for reasons which plainly have to do with the result, so that no weighting makes up for them."""

from primum.data.cohort import Cohort
from primum.study.settings import Study


def faults(cohort: Cohort, study: Study) -> list[str]:
    return []
