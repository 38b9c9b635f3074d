import numpy as np
import polars as pl
import pytest

from aml_pipeline.validation.leaks import find_leak
from aml_pipeline.validation.rules import LEDGER_SPLIT_RULES, SPLIT_RULES
from aml_pipeline.validation.split import validate_split

SOUND = {"train": (90, 10), "test": (9, 1)}


@pytest.mark.parametrize(
    ("counts", "advice"),
    [
        ({"train": (6000, 0), "test": (2000, 0)}, "too few illicit labels"),
        ({"train": (0, 50), "test": (0, 20)}, "too few licit labels"),
        ({"train": (900, 0), "test": (100, 50)}, "split.test_from"),
    ],
)
def test_training_without_both_classes_is_refused_with_fitting_advice(counts, advice, tmp_path):
    (verdict,) = validate_split(counts, None, None, [], tmp_path)
    assert (verdict.rule, verdict.passed, verdict.count) == (*SPLIT_RULES, False, 1)
    assert advice in verdict.message


def test_only_training_needs_both_classes(tmp_path):
    counts = {"train": (90, 10), "validation": (30, 0), "test": (0, 0)}
    (verdict,) = validate_split(counts, None, None, [], tmp_path)
    assert verdict.passed


def test_a_ledger_without_attributes_passes(tmp_path):
    verdicts = validate_split(SOUND, pl.DataFrame(), np.array([0, 1]), [], tmp_path)
    assert [(v.rule, v.passed) for v in verdicts] == [(rule, True) for rule in LEDGER_SPLIT_RULES]


@pytest.mark.parametrize("trusted", [[], ["status"]])
def test_a_leak_is_named_and_blocks_unless_trusted(trusted, tmp_path):
    labels = np.repeat([1, 0], [20, 180])
    attributes = pl.DataFrame(
        {"attribute:status": np.where(labels, "held", "paid"), "attribute:fee": np.arange(200) % 7}
    )
    _, verdict = validate_split(SOUND, attributes, labels, trusted, tmp_path)
    assert verdict.passed == bool(trusted)
    assert "status" in verdict.message
    assert "fee" not in verdict.message
    assert trusted or "20 of 20 illicit training payments and flags 0 of 180" in verdict.message


LEAKS = {
    "a band": lambda illicit, u: np.where(illicit, 1 + u, np.where(u < 0.5, u, 2 + u)),
    "present when illicit": lambda illicit, u: pl.Series(np.where(illicit, u, np.nan)).fill_nan(
        None
    ),
    "absent when illicit": lambda illicit, u: pl.Series(np.where(illicit, np.nan, u)).fill_nan(
        None
    ),
    "a prefix": lambda illicit, u: np.char.add(np.where(illicit, "SAR", "REF"), u.astype(str)),
    "numbers as text": lambda illicit, u: (illicit * 400 + u * 400).astype(str),
    "most of the illicit": lambda illicit, u: np.where(illicit & (u < 0.7), "case", "none"),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_leaks_are_found_in_any_row_order(kind):
    rng = np.random.default_rng(0)
    labels = np.repeat([1, 0], [50, 5000])
    values = pl.Series(LEAKS[kind](labels == 1, rng.random(len(labels))))
    order = rng.permutation(len(labels))
    assert find_leak(values, labels)
    assert find_leak(values, labels) == find_leak(values[order], labels[order])


@pytest.mark.parametrize(("illicit", "licit"), [(0, 0), (1, 1), (3, 500), (10, 10), (300, 3)])
def test_noise_is_no_leak_however_few_the_labels(illicit, licit):
    rng = np.random.default_rng(0)
    labels = np.repeat([1, 0], [illicit, licit])
    for distinct in [1, 2, 10, 10**9] * 10:
        assert not find_leak(pl.Series(rng.integers(distinct, size=len(labels))), labels)


def test_a_strong_honest_signal_is_no_leak():
    labels = np.repeat([1, 0], [500, 5000])
    assert not find_leak(pl.Series(np.random.default_rng(0).normal(1.5 * labels)), labels)


@pytest.mark.parametrize(("share", "seed"), [(1.0, 0), (0.01, 0), (0.01, 1), (0.01, 2)])
def test_gentex_leaks_through_its_pattern_columns_alone(public_data, share, seed):
    payments = pl.read_parquet(public_data / "amlgentex/payments.parquet").filter(
        pl.col("step") < 60
    )
    classes = payments.partition_by("isSAR")
    labelled = pl.concat(rows.sample(fraction=share, seed=seed) for rows in classes)
    labels = labelled["isSAR"].to_numpy()
    for name in ("patternID", "modelType"):
        null_if_licit = labelled.select(pl.when(pl.col("isSAR") == 1).then(name)).to_series()
        for values in (labelled[name], labelled[name].cast(pl.String), null_if_licit):
            assert find_leak(values, labels)
    assert not find_leak(labelled["amount"], labels)
    assert not find_leak(labelled["type"].cast(pl.String), labels)


@pytest.mark.parametrize("name", ["Payment Format", "Payment Currency", "Receiving Currency"])
def test_amlworlds_fields_are_no_leaks(public_data, name):
    payments = pl.read_csv(public_data / "amlworld/HI-Small_sample_36k.csv", infer_schema=False)
    assert not find_leak(payments[name], payments["Is Laundering"].cast(pl.Int8).to_numpy())
