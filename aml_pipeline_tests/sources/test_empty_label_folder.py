"""A folder of labels may wait for its first sheet."""

import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.sources.formats import read_source, source_files
from aml_pipeline_tests.graphs import write_home

LEDGER = {
    "format": "ledger",
    "path": "rows.csv",
    "columns": {
        "id": "id",
        "time": "t",
        "sender": "s",
        "receiver": "r",
        "amount": "a",
        "label": "y",
    },
}
GRAPH = {
    "format": "graph",
    "nodes": {"path": "rows.csv", "id": "id", "label": "y", "features": ["a"]},
    "edges": {"path": "rows.csv", "source": "s", "target": "r"},
}


@pytest.mark.parametrize("entry", [LEDGER, GRAPH], ids=["ledger", "graph"])
def test_an_empty_folder_holds_no_verdict_and_a_missing_one_is_a_mistake(tmp_path, entry):
    (tmp_path / "rows.csv").write_text("id,t,s,r,a,y\np,2024-01-01,p,q,5,1\nq,2024-01-02,q,p,6,0\n")
    labels = {"path": "verdicts", "id": "id", "label": "outcome"}
    source = write_home(tmp_path, {"bank": entry | {"labels": labels}}).settings("bank").source
    with pytest.raises(UserError, match="verdicts: there is no such file"):
        read_source(source)

    (tmp_path / "verdicts").mkdir()
    assert {file.name for file in source_files(source)} == {"rows.csv"}
    assert read_source(source)["labels"].select("id", "label").rows() == [("p", 1), ("q", 0)]
