"""An endpoint as one doubly robust value a patient, after which nothing knows of blanks or censoring."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """The outcome is signed so that higher is better."""

    values: Floats  # Y*: it has the endpoint's mean, given the history and the arms
    means: tuple[Floats, ...]  # by stage, arms by patients: the model for that arm now and the control from then on
    seen: Floats  # the chance of being seen in full, under each of the last stage's arms

    def take(self, rows: Bools | Ints | slice) -> "Endpoint":
        return Endpoint(
            values=self.values[rows],
            means=tuple(np.ascontiguousarray(mean[:, rows]) for mean in self.means),
            seen=np.ascontiguousarray(self.seen[:, rows]),
        )
