"""From a CSV to every payment's score. Ours also validates, tracks, registers and reports."""

from pathlib import Path

from benchmarks.harness import Facts, Row, Trial, require
from benchmarks.homes import aml_run, write_bank_home

_LEAST_LIFT = 2  # average precision over the share of laundering, to show that a side learnt


def first_run(trial: Trial) -> Facts:
    with trial.timed():
        return aml_run(trial.folder, state=f".aml{trial.repeat}")


def peer(trial: Trial) -> Facts:
    out = trial.folder / "peer.parquet"
    with trial.timed():  # with its imports, as ours is
        from benchmarks.peers.ledger_script import score_ledger

        score_ledger(trial.folder / "payments.csv", out)
    return {"predictions": str(out)}


def check(folder: Path, ours: Facts, peer: Facts) -> Facts:
    import polars as pl
    from sklearn.metrics import average_precision_score

    payments = pl.scan_csv(folder / "payments.csv").select(pl.len()).collect().item()
    our_scores, its_scores = (pl.read_parquet(side["predictions"]) for side in (ours, peer))
    both = our_scores.join(its_scores, on="case_id", suffix="_peer").drop_nans()
    require(len(both) == payments, f"both scored only {len(both):,} of {payments:,} payments")
    test = both.filter(part="test")
    found = {
        name: float(average_precision_score(test["label"], test[column]))
        for name, column in (("our test AP", "score"), ("its test AP", "score_peer"))
    }
    chance = test["label"].to_numpy().mean()
    require(min(found.values()) > _LEAST_LIFT * chance, f"a side learnt nothing: {found}")
    return {"payments scored": payments} | found


BENCHMARK = Row(
    work="CSV to scores with boosted trees, through `aml run`",
    peer_name="pandas + GFP + LightGBM",
    target=3,
    size=5_000_000,
    prepare=write_bank_home,
    ours=first_run,
    peer=peer,
    check=check,
    repeats=1,
)
