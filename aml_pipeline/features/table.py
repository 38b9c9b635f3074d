"""Features with the words that explain them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Feature:
    """One column. `phrase` is a `str.format` template for an investigator, with `{value}`."""

    name: str
    family: str
    phrase: str
    usual: str | None = None  # the column that holds the account's usual value


@dataclass(frozen=True)
class FeatureTable:
    """A row for each case, with the local features first."""

    values: np.ndarray  # C-contiguous float32 [cases, features]; NaN where none exists, never inf
    columns: list[Feature]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]
