"""What could be known of each case's label at one moment."""

from dataclasses import dataclass

import numpy as np
import polars as pl

UNKNOWN = -1
_FEW_UNDATED = 0.05  # so small a share of the labels cannot bend a figure by coming late


@dataclass(frozen=True)
class Knowledge:
    """A dated verdict counts from its date. Silence and undated labels wait for the label delay.

    A case is `mature` once no label of its time is waiting. Before that, the dated verdicts are
    mostly early reports. A model may learn from them, but a figure measured on them would flatter.
    """

    labels: np.ndarray  # of every case, or UNKNOWN
    mature: np.ndarray
    open_ended: np.ndarray  # see CASE_LABEL_SCHEMA
    delay: int  # how long cases take to mature, which is 0 if nearly every label is dated

    @classmethod
    def at(cls, moment: int, time: np.ndarray, labelled: pl.DataFrame, delay: int) -> "Knowledge":
        """`labelled` has row, label, dated and open_ended, without verdicts from `moment` on."""
        rows, dated = labelled["row"].to_numpy(), labelled["dated"].to_numpy()
        has_waited = time < moment - delay
        if np.sum(~dated) <= _FEW_UNDATED * len(dated):
            delay = 0
        labels = np.full(len(time), UNKNOWN, np.int8)
        labels[rows] = labelled["label"].to_numpy()
        labels[rows[~dated & ~has_waited[rows]]] = UNKNOWN
        open_ended = np.zeros(len(time), bool)
        open_ended[rows] = labelled["open_ended"].to_numpy()
        return cls(labels, time < moment - delay, open_ended, delay)
