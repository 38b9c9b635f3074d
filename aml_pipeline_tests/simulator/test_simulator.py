from collections import Counter, defaultdict
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import average_precision_score
from sklearn.tree import DecisionTreeClassifier

from aml_pipeline.errors import UserError
from aml_pipeline.propose.recognise import propose_entry
from aml_pipeline.simulator.bank import simulate_bank
from aml_pipeline.simulator.laundering import TYPOLOGIES
from aml_pipeline.simulator.population import UNITS_PER_EURO

START = datetime(2024, 1, 1)


def simulated(folder, payments, seed=0, **options):
    entry = simulate_bank(folder, payments, seed, **options)
    rows = pl.read_csv(folder / entry["path"], try_parse_dates=True, infer_schema_length=5000)
    assert set(rows.columns) == {*entry["columns"].values(), *entry["attributes"]}
    return rows


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("bank"), 20_000)


@pytest.mark.parametrize(("payments", "days"), [(3000, 1), (3001, 3650), (260_000, 56)])
def test_it_writes_the_payments_asked_for_in_order_of_time(tmp_path, payments, days):
    rows = simulated(tmp_path, payments, days=days)
    assert len(rows) == rows["payment_id"].n_unique() == payments
    assert rows["time"].is_sorted()
    assert START <= rows["time"][0] < rows["time"][-1] < START + timedelta(days)
    assert rows["amount"].min() > 0
    assert rows["currency"].n_unique() == 4
    assert rows.drop("typology").null_count().sum_horizontal().item() == 0
    assert [path.name for path in tmp_path.iterdir()] == ["payments.csv"]


def test_the_seed_decides_the_ledger(tmp_path):
    first, other, again = (simulated(tmp_path, 3000, seed) for seed in (1, 2, 1))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("days", [7, 60, 365])
@pytest.mark.parametrize("seed", range(4))
def test_the_smallest_bank_has_laundering_to_learn_from_throughout(tmp_path, seed, days):
    illicit = simulated(tmp_path, 3000, seed, days=days).filter(is_laundering=1)
    fifths = Counter((time - START) // timedelta(days / 5) for time in illicit["time"])
    assert min(fifths[fifth] for fifth in range(5)) >= 40
    assert illicit["typology"].n_unique() == 8


@pytest.mark.parametrize(
    ("typology", "degrees"),  # how many members have each (payments in, payments out)
    [
        ("fan-out", {(0, 6): 1, (1, 0): 6}),
        ("fan-in", {(6, 0): 1, (0, 1): 6}),
        ("cycle", {(1, 1): 4}),
        ("bipartite", {(0, 4): 2, (2, 0): 4}),
        ("stack", {(0, 2): 2, (2, 2): 2, (2, 0): 2}),
        ("scatter-gather", {(0, 4): 1, (1, 1): 4, (4, 0): 1}),
        ("gather-scatter", {(0, 1): 4, (4, 4): 1, (1, 0): 4}),
    ],
)
def test_typologies_have_their_shapes(typology, degrees):
    stages = TYPOLOGIES[typology](4, np.random.default_rng(0))
    senders, receivers = np.concatenate(stages).T.tolist()
    members = {*senders, *receivers}
    assert Counter((receivers.count(m), senders.count(m)) for m in members) == degrees


def test_the_largest_fans_are_lawful(bank):
    inside = bank.filter(pl.col("channel") != "cash")
    for hub, spoke in (("sender", "receiver"), ("receiver", "sender")):
        fans = inside.group_by("is_laundering", hub).agg(width=pl.col(spoke).n_unique())
        assert fans.top_k(3, by="width")["is_laundering"].sum() == 0


def held_out_precision(model, features, labels, is_training):
    model.fit(features[is_training], labels[is_training])
    scores = model.predict_proba(features[~is_training])[:, 1]
    return average_precision_score(labels[~is_training], scores)


def test_no_single_column_solves_it(bank):
    """A random split is the harder test, as it lets a column remember a scheme."""
    labels = bank["is_laundering"].to_numpy()
    is_training = np.random.default_rng(0).random(len(bank)) < 0.7
    columns = bank.drop("is_laundering", "typology").with_columns(
        row=pl.int_range(pl.len()), hour=pl.col("time").dt.hour(), cents=pl.col("amount") % 1
    )
    for column in columns:
        ranks = column.rank("dense").to_numpy()[:, None]
        tree = DecisionTreeClassifier(min_samples_leaf=10, random_state=0)
        assert held_out_precision(tree, ranks, labels, is_training) < 0.2, column.name


def with_history(bank):
    """Each payment's size, whether its pair is new, and its accounts' recent new pairs."""
    pairs, firsts, rows = set(), defaultdict(list), []
    for payment in bank.iter_rows(named=True):
        sender, receiver, time = payment["sender"], payment["receiver"], payment["time"]
        size = np.log(payment["amount"] / UNITS_PER_EURO[payment["currency"]])
        is_new = (sender, receiver) not in pairs and payment["channel"] not in ("card", "cash")
        recent = [
            sum(
                time - then < timedelta(2) and past > 6 for then, past in firsts[account, side][-5:]
            )
            for account in (sender, receiver)
            for side in ("out", "in")
        ]
        rows.append([size, is_new, *recent])
        if is_new:
            pairs.add((sender, receiver))
            firsts[sender, "out"].append((time, size))
            firsts[receiver, "in"].append((time, size))
    return np.array(rows)


def test_history_solves_much_of_it(bank):
    labels = bank["is_laundering"].to_numpy()
    is_past = np.arange(len(bank)) < 0.7 * len(bank)
    forest = ExtraTreesClassifier(30, min_samples_leaf=2, random_state=0)
    assert held_out_precision(forest, with_history(bank), labels, is_past) > 0.6


@pytest.mark.parametrize(
    ("payments", "seed", "days"), [(2999, 0, 60), (3000, -1, 60), (3000, 0, 0)]
)
def test_an_impossible_bank_is_refused(tmp_path, payments, seed, days):
    with pytest.raises(UserError, match="at least 3,000 payments"):
        simulate_bank(tmp_path, payments, seed, days)


def test_a_real_ledger_is_never_overwritten(tmp_path):
    (tmp_path / "payments.csv").write_text("when,who\n")
    with pytest.raises(UserError, match="not a simulated bank"):
        simulate_bank(tmp_path, 3000, 0)
    assert (tmp_path / "payments.csv").read_text() == "when,who\n"


def test_its_entry_gives_the_true_rates(tmp_path):
    true = {currency: 1 / units for currency, units in UNITS_PER_EURO.items()}
    entry = simulate_bank(tmp_path, 3000, 0)
    assert entry["features.exchange_rates"] == pytest.approx(true, abs=1e-6)


def test_adding_its_file_by_hand_asks_for_rates(tmp_path):
    simulate_bank(tmp_path, 3000, 0)
    notes = propose_entry(tmp_path / "payments.csv", tmp_path).notes
    assert any("features.exchange_rates" in note for note in notes)
