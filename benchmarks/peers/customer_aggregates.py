"""What a bank's analyst would build: LightGBM on monthly aggregates of bookings, and KYC."""

from datetime import date
from pathlib import Path

import lightgbm
import polars as pl

_RATES = {"EUR": 1.0, "USD": 0.92, "GBP": 1.17, "SEK": 0.09}
_MONTH = ["customer_id", "period_from"]
_WORTH, _CHANNEL = pl.col("worth"), pl.col("channel")


def monthly_scores(folder: Path, test_from: date, seed: int) -> pl.DataFrame:
    """`customer_id`, `period_from` and `score`, learnt from the outcomes known by `test_from`."""
    months = _aggregates(folder)
    outcomes = pl.read_csv(folder / "outcomes.csv", try_parse_dates=True)
    known = outcomes.filter(pl.col("closed_on") < test_from).select(
        *_MONTH, label=pl.col("outcome") == "SAR filed"
    )
    train = months.join(known, _MONTH, maintain_order="left")
    trees = lightgbm.LGBMClassifier(
        n_estimators=300,
        learning_rate=0.03,
        num_leaves=15,
        reg_lambda=5,
        colsample_bytree=0.5,
        random_state=seed,
        verbose=-1,
    )
    trees.fit(train.drop(*_MONTH, "label").to_numpy(), train["label"].to_numpy())
    scores = trees.booster_.predict(months.drop(_MONTH).to_numpy())
    return months.select(*_MONTH, score=scores)


def _aggregates(folder: Path) -> pl.DataFrame:
    owners = pl.read_csv(folder / "owners.csv", infer_schema=False)
    bookings = pl.read_parquet(folder / "bookings.parquet").join(owners, "account_no")
    months = (
        bookings.with_columns(
            period_from=pl.col("booked_at").dt.date().dt.month_start(),
            worth=pl.col("amount")
            * pl.col("currency").replace_strict(_RATES, return_dtype=pl.Float64),
        )
        .group_by(_MONTH)
        .agg(*_one_way("C"), *_one_way("D"), accounts=pl.col("account_no").n_unique())
        .with_columns(month_end=pl.col("period_from").dt.month_end())
        .sort("month_end", "customer_id")
    )
    kyc = pl.read_csv(folder / "kyc.csv", try_parse_dates=True).sort("valid_from")
    kyc = kyc.with_columns(pl.col("segment", "risk_rating").rank("dense"))
    months = months.join_asof(
        kyc, left_on="month_end", right_on="valid_from", by="customer_id", check_sortedness=False
    )
    return months.drop("month_end", "valid_from").with_columns(
        out_over_in=pl.col("D sum") / (pl.col("C sum") + 1),
        in_over_declared=pl.col("C sum") / pl.col("expected_turnover"),
    )


def _one_way(flag: str) -> list[pl.Expr]:
    way = pl.col("dc") == flag
    is_cash, worth = way & (_CHANNEL == "CASH"), _WORTH.filter(way)
    named = {
        "count": way.sum(),
        "sum": worth.sum(),
        "largest": worth.max(),
        "mean": worth.mean(),
        "counterparties": pl.col("cpty_iban").filter(way).drop_nulls().n_unique(),
        "countries": pl.col("cpty_country").filter(way).drop_nulls().n_unique(),
        "abroad": _WORTH.filter(way & (pl.col("cpty_country") != "DE")).sum(),
        "cash count": is_cash.sum(),
        "cash under the limit": (is_cash & _WORTH.is_between(8000, 10_000, "left")).sum(),
    }
    for channel in ("CASH", "SWIFT", "INTERNAL"):
        named[channel] = _WORTH.filter(way & (channel == _CHANNEL)).sum()
    return [value.alias(f"{flag} {name}") for name, value in named.items()]
