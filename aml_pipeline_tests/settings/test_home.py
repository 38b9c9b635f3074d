import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.reading import parse_assignments

FILE = """\
knn: {k: 3, similarity: dot}
datasets:
  bank:
    format: ledger
    path: data/bank.csv
    columns: {time: on, sender: no, receiver: to, amount: 2024}
    external_accounts: [007, -1, 12:30]
    knn.k: 4
    gbdt: {trees: 7}
"""


def home_with(tmp_path, content):
    (tmp_path / "aml.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Home.locate(tmp_path / "aml.yaml")


def test_later_layers_win(tmp_path):
    overrides = parse_assignments(["pretraining.epochs=9", "seeds=[1, 2]", "gcpal.dropout=1e-2"])
    settings = home_with(tmp_path, FILE).settings("bank", "quick", overrides)
    assert (settings.knn.k, settings.knn.similarity, settings.knn.max_cases) == (4, "dot", 20_000)
    assert (settings.gbdt.trees, settings.pretraining.epochs, settings.seeds) == (7, 9, [1, 2])
    assert settings.gcpal.dropout == 0.01
    assert settings.source.path == tmp_path / "data" / "bank.csv"


def test_ids_and_column_names_stay_text(tmp_path):
    source = home_with(tmp_path, FILE).settings("bank").source
    assert source.external_accounts == ["007", "-1", "12:30"]
    assert (source.columns.time, source.columns.sender, source.columns.amount) == (
        ["on"],
        ["no"],
        "2024",
    )


@pytest.mark.parametrize(
    "saved",
    [FILE.encode("utf-8-sig"), FILE.encode("utf-16"), FILE.replace("\n", "\r\n").encode()],
)
def test_the_file_as_editors_save_it(tmp_path, saved):
    assert home_with(tmp_path, saved).settings("bank") == home_with(tmp_path, FILE).settings("bank")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("knn.k", "knn.kk", "Did you mean knn.k"),
        ("knn.k: 4", "label_ratio: [1]", "Did you mean label_ratios"),
        ("trees: 7", "tres: 7", "Did you mean gbdt.trees"),
        ("trees: 7", "trees: 0", "gbdt.trees is 0"),
        ("knn.k: 4", "hindsight: 3 days", "not a duration"),
        ("knn.k: 4", "transformer.heads: 5", "must divide"),
        ("knn.k: 4", "format: graph", "line 8: `format` is given twice"),
        ("knn.k: 4", "split.test_from: 2022-02-31", "does not exist"),
        ("ledger", "leger", "Did you mean ledger"),
        ("  bank:", "  banks:", "Did you mean banks"),
        ("  bank:", "  ../bank:", "cannot name a dataset"),
        ("    path", "\tpath", "line 5"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        home_with(tmp_path, FILE.replace(old, new)).settings("bank")
