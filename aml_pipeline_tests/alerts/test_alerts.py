from aml_pipeline.alerts.build import alert_id, revisions
from aml_pipeline.alerts.reasons import number


def alert(name, score=0.9, **more):
    return {"alert_id": name, "score": score, "case_ids": [name], "payments": [], "rank": 1} | more


def test_revisions_append_only_what_changed():
    first = revisions({}, [alert("kept"), alert("moved"), alert("gone")])
    standing = {entry["alert_id"]: entry for entry in first}
    second = revisions(standing, [alert("kept", rank=2), alert("moved", 0.7), alert("new")])
    assert [(a["alert_id"], a["status"], a["revision"]) for a in second] == [
        ("moved", "revised", 2),
        ("new", "raised", 1),
        ("gone", "withdrawn", 2),
    ]
    standing |= {entry["alert_id"]: entry for entry in second}
    third = revisions(standing, [alert("kept"), alert("moved", 0.7), alert("new"), alert("gone")])
    assert [(a["alert_id"], a["status"], a["revision"]) for a in third] == [("gone", "revised", 3)]


def test_alert_ids_never_change():
    # printf '["bank", "007", 0]' | sha256sum
    assert alert_id("bank", "007", 0) == "A33ba3b70a890abe"


def test_numbers_read_plainly():
    assert [number(v) for v in (12.0, 0.4031, 3.14159, 12345.6, 0.0)] == [
        "12",
        "0.4",
        "3.14",
        "12,346",
        "0",
    ]
