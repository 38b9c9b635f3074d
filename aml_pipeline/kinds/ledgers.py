"""What the kinds of case that come from a ledger have in common."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.cases.build import CaseData
from aml_pipeline.cases.ledger import EXTERNAL, OWN_MOVE, SIDES, Ledger
from aml_pipeline.errors import UserError
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.kinds.base import MOST_EVIDENCE, CaseKind, Evidence
from aml_pipeline.sources.tables import ATTRIBUTE, Facts, Tables

_CODES = ("sender_code", "receiver_code")
_SHOWN = ("id", "time", "sender", "receiver", "amount", "currency", "flagged")
_SHOWN_OF_CUSTOMERS = ("sender_account", "receiver_account", OWN_MOVE)
_PROBE_PAYMENTS = 25  # for each case


class LedgerKind(CaseKind):
    def ledger(self, tables: Tables) -> Ledger:
        own = self.party_table(tables, "accounts")["id"] if self.recipe.knows_own_accounts else None
        return Ledger.from_payments(tables["payments"], self.recipe.external_accounts, own)

    def party_table(self, tables: Tables, name: str) -> pl.DataFrame:
        if name not in tables.frames:
            raise UserError(
                f"The model was trained with the table `{name}`, which the dataset now lacks. "
                "Put it back in aml.yaml, or train and promote a model without it."
            )
        return tables[name]

    def evidence(self, data: CaseData, plan: FeaturePlan | None, alerted: pl.DataFrame) -> Evidence:
        assert plan
        own = data.ledger.own.payments.select(own_sender=_CODES[0], own_receiver=_CODES[1])
        is_near = pl.col(own.columns).is_in(alerted["account_code"].implode())
        near = data.rows.hstack(own).filter(pl.any_horizontal(is_near))
        return partial(self._latest, near, plan.window_lengths[-1])

    def _latest(self, near: pl.DataFrame, window: int, alert: pl.DataFrame) -> list[dict[str, Any]]:
        """The flagged payments, then the party's other latest ones; none from after them."""
        last = int(alert["time"].to_numpy().max())
        first = alert["start"][0] if self.is_party else last - window
        is_flagged = pl.col("id").is_in(alert["case_id"].implode()) & self.is_payment
        party = pl.any_horizontal(pl.col("own_sender", "own_receiver") == alert["account_code"][0])
        shown = (
            near.filter(party, pl.col("time").is_between(first, last) | is_flagged)
            .with_columns(flagged=is_flagged, outside=pl.min_horizontal(_CODES) == EXTERNAL)
            .sort("flagged", self.evidence_order(), "time", maintain_order=True)
            .tail(MOST_EVIDENCE)
            .sort("time", maintain_order=True)
            .select(*_SHOWN, pl.selectors.by_name(_SHOWN_OF_CUSTOMERS, require_all=False))
        )
        write = self.recipe.clock.write
        return [payment | {"time": write(payment["time"])} for payment in shown.to_dicts()]

    def evidence_order(self) -> pl.Expr:
        """Where a party has too many payments to show, those with the highest value here stay."""
        return ~pl.col("outside")

    def probe(self, data: CaseData, chosen: np.ndarray) -> Tables:
        cases, rows = data.cases.table[chosen], data.rows.with_row_index("row")
        near = []
        for case in cases.iter_rows(named=True):
            codes = {case.get(name, EXTERNAL) for name in ("account_code", *_CODES)} - {EXTERNAL}
            party = pl.any_horizontal(pl.col(*_CODES).is_in(list(codes)))
            earlier = rows.select("row", "time", *_CODES).filter(
                party, pl.col("time") <= case["time"]
            )
            near.append(earlier["row"].tail(_PROBE_PAYMENTS))
        outside = next(iter(self.recipe.external_accounts), "")
        kept = rows[pl.concat(near).unique().sort()].with_columns(
            pl.col("row").cast(pl.String).alias("id"),
            *(_alias(f"{side}_code", outside).alias(side) for side in SIDES),
        )
        derived = pl.selectors.matches(f"^(row|{OWN_MOVE}|(sender|receiver)_.*)$")
        frames = {"payments": kept.drop(derived)}
        if self.recipe.knows_own_accounts:
            frames |= _probe_parties(kept, cases)
        return Tables(frames, Facts(self.recipe.clock, "payment"))


def _alias(code: str, outside: str = "") -> pl.Expr:
    name = pl.format("account {}", code)
    return pl.when(pl.col(code) == EXTERNAL).then(pl.lit(outside)).otherwise(name)


def _probe_parties(payments: pl.DataFrame, cases: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each own party is one account, whose one holder has the account's name."""
    own = pl.concat(payments.filter(f"{side}_is_own").select(id=side) for side in SIDES)
    own = own.unique().sort("id")
    always = dict.fromkeys(("valid_from", "valid_to"), pl.lit(None, pl.Int64))
    frames = {
        "accounts": own.with_columns(name="id"),
        "owners": own.select(account="id", customer="id", **always),
    }
    if "account_code" in cases.columns:
        latest = cases.unique("account_code", keep="last", maintain_order=True)
        attributes = pl.selectors.starts_with(ATTRIBUTE)
        frames["customers"] = latest.select(attributes, id=_alias("account_code"), **always)
    return frames
