"""What could be known of each case's label at one moment."""

from dataclasses import dataclass

import numpy as np
import polars as pl

UNKNOWN = -1


@dataclass(frozen=True)
class Knowledge:
    """A dated verdict counts from its date. Silence and undated labels wait for the label delay.

    A case is `mature` once no label of its time is waiting. Before that, the dated verdicts are
    mostly early reports. A model may learn from them, but a figure measured on them would flatter.
    """

    labels: np.ndarray  # of every case, or UNKNOWN
    mature: np.ndarray
    timeless: np.ndarray  # see CASE_LABEL_SCHEMA
    delay: int  # how long cases take to mature, which is 0 if every label is dated

    @classmethod
    def at(cls, moment: int, time: np.ndarray, labelled: pl.DataFrame, delay: int) -> "Knowledge":
        """`labelled` has row, label, dated and timeless, without verdicts from `moment` on."""
        rows, dated = labelled["row"].to_numpy(), labelled["dated"].to_numpy()
        delay = 0 if dated.all() else delay
        mature = time < moment - delay
        labels = np.full(len(time), UNKNOWN, np.int8)
        labels[rows] = labelled["label"].to_numpy()
        labels[rows[~dated & ~mature[rows]]] = UNKNOWN
        timeless = np.zeros(len(time), bool)
        timeless[rows] = labelled["timeless"].to_numpy()
        return cls(labels, mature, timeless, delay)
