"""The model against the bank's rules, in words and tables, for a terminal and for the report."""

from dataclasses import dataclass, field
from math import ceil, floor
from typing import Any

from aml_pipeline.evaluation.shares import Share
from aml_pipeline.reports.tables import markdown_table, percent


@dataclass(frozen=True)
class Passage:
    heading: str
    text: str
    table: list[list[str]] = field(default_factory=list)  # its first line is the header


def comparison_passages(answer: dict[str, Any]) -> list[Passage]:
    if "obstacle" in answer:
        return [Passage("", answer["obstacle"])]
    return [_scope(answer), _catch(answer), _droppable(answer["droppable"]), _new(answer["new"])]


def comparison_text(answer: dict[str, Any]) -> str:
    """As Markdown."""
    blocks = []
    for passage in comparison_passages(answer):
        heading = passage.heading and f"### {passage.heading}"
        blocks += [heading, passage.text, passage.table and markdown_table(passage.table)]
    return "\n\n".join(str(block) for block in blocks if block)


def _scope(answer: dict[str, Any]) -> Passage:
    rules = answer["rules"]
    text = (
        f"The scores are the test predictions of {answer['model']}, which was fitted and chosen "
        f"before the test window. Of {answer['cases']:,} cases from {answer['from']} on, the rules "
        f"alerted {rules['cases']:,}: {rules['confirmed']:,} confirmed, {rules['cleared']:,} "
        f"cleared and {rules['open']:,} open. Laundering that nobody reviewed is in no figure. "
        "Brackets hold 95% intervals."
    )
    if not answer["checked"]:
        text += " The confirmed cases are too few to claim a figure, so read only the intervals."
    if rules["hurried"]:
        text += (
            f" Our own alerts or audits may have led to {rules['hurried']:,} of the confirmed "
            "cases, which flatters the model until the open alerts are closed."
        )
    return Passage("", text)


def _catch(answer: dict[str, Any]) -> Passage:
    rows = {f"{percent(row['volume'])} of the rules'": row for row in answer["at_volume"]}
    rows["its own alerts"] = answer["at_own_alerts"]
    header = ["Volume", "Cases", "Rules' confirmed found", "New", "New, confirmed", "Unverified"]
    lines = [
        [name, f"{row['alerts']:,}", _share_text(row["found"])]
        + [f"{row['new'][count]:,}" for count in ("cases", "confirmed", "open")]
        for name, row in rows.items()
    ]
    text = "The model takes its highest scores among all cases. The rules never saw the new ones."
    return Passage("What the model finds of the rules' confirmed cases", text, [header, *lines])


def _droppable(found: dict[str, Any]) -> Passage:
    rate = percent(found["miss_rate"])
    heading = f"Which of the rules' alerts could be dropped, aiming to miss at most {rate}"
    if found["cut"] is None:
        return Passage(heading, "None: validation holds no confirmed alert to choose a cut on.")
    text = (
        f"The cut is a score of {found['cut']:.3g}. It was chosen on validation's scores of "
        f"{found['cut_chosen_on']:,} earlier confirmed cases, and is measured here on the test. "
        f"{_judge_miss_rate(found, rate)} An open alert may yet be confirmed. A case counts "
        "under each scenario that fired on it."
    )
    rows = [("All scenarios", found), *((row["scenario"], row) for row in found["scenarios"])]
    lines = [
        [name, _share_text(row["dropped"]), _share_text(row["missed"]), f"{row['dropped_open']:,}"]
        for name, row in rows
    ]
    header = ["Scenario", "Dropped", "Confirmed cases missed", "Open, dropped"]
    return Passage(heading, text, [header, *lines])


def _judge_miss_rate(found: dict[str, Any], rate: str) -> str:
    if found["miss_rate_shown"]:
        return f"The test shows that it misses at most {rate} of the confirmed cases."
    if found["missed"]["interval"][0] > found["miss_rate"]:
        return f"The test shows that it misses more than {rate}, so do not drop these alerts."
    return f"The test cannot show that it misses at most {rate}, so drop nothing on this alone."


def _new(new: dict[str, Any]) -> Passage:
    text = (
        f"Of the model's own alerts, the rules never saw {new['cases']:,}. Unverified until they "
        f"are reviewed: {new['unverified']:,}."
    )
    if new["reviewed"]:
        text += f" Confirmed among those that were reviewed: {_share_text(new['confirmed'])}."
    return Passage("What the model raises that the rules never saw", text)


def _share_text(share: Share) -> str:
    if not share["of"]:
        return "none to measure"
    low, high = share["interval"]
    claimed = "" if share["share"] is None else f", {share['share']:.0%}"
    bounds = f"{floor(low * 100)}% to {ceil(high * 100)}%"
    return f"{share['count']:,} of {share['of']:,}{claimed} ({bounds})"
