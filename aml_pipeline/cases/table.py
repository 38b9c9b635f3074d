"""Cases: the things to score."""

from dataclasses import dataclass

import polars as pl

from aml_pipeline.tensors.csr import Csr

CASE_LABEL_SCHEMA = pl.Schema(
    {
        "row": pl.Int64(),  # in the case table; ascending, and absent where the label is unknown
        "label": pl.Int8(),
        "known_at": pl.Int64(),  # null where the source does not say
        "typology": pl.String(),
        # From an account's verdict that does not say when the activity ended.
        "open_ended": pl.Boolean(),
    }
)


@dataclass(frozen=True)
class Cases:
    """A table in time order, and edges that never lead to a later time.

    Every table has `case_id` and `time`. Nodes add `part`. Payments add `sender_code` and
    `receiver_code`, and are the ledger's rows in its order. Accounts add `account`,
    `account_code` and `start`: a case covers the payments from `start` to `time`, both inclusive.
    Customers have the same columns, with the customer's id in `account`. Where the dataset has
    `customers`, both add each `attribute:<name>` as it stood at `time`.
    Nodes with a case for each time also add `account` and `account_code`, which name the node.
    """

    table: pl.DataFrame
    edges: Csr
