"""Each label's origin, from its file's column, the rules' alerts and our own records.

The records grow every night, so this is no stored step. A step that reads the origins puts
`origins_digest` among its inputs, which changes only when a label's origin does.
"""

import hashlib
from collections import defaultdict
from pathlib import PurePath

import polars as pl

from aml_pipeline.cases.naming import CaseFinder
from aml_pipeline.engine.run import Run
from aml_pipeline.evaluation.origins import BY_MODEL, ORIGIN, infer_origins
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.samples import audit_samples, drawn_cases
from aml_pipeline.model.summaries import AlertsRecord
from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.matching import find_rows
from aml_pipeline.sources.tables import whole
from aml_pipeline.training.audit import Audit
from aml_pipeline.training.cases import CaseLabels, CaseTable
from aml_pipeline.training.rule_alerts import RuleAlerts, case_finder, has_rules
from aml_pipeline.training.tables import ValidatedTables

_KNOWN = pl.Schema({"row": pl.UInt32(), "origin": ORIGIN})
_ALERTED = pl.Schema({"case_id": pl.String(), "version": pl.Int64()})


def case_origins(run: Run) -> pl.Series:
    """One of ORIGINS for each row of the case table, and null where the case has no verdict."""
    cases, known = CaseTable(run).output().summary["cases"], _known_origins(run)
    if is_silence_licit(run):
        labelled = _standing_verdicts(run, case_finder(run))["row"]
    else:
        labelled = CaseLabels(run).scan().select("row").collect()["row"]
    origins = pl.repeat(None, cases, dtype=ORIGIN, eager=True).alias("origin")
    return origins.scatter(labelled, "other").scatter(known["row"], known["origin"])


def origins_digest(run: Run) -> str:
    """With the labels' own digest, it stands for `case_origins`."""
    known = _known_origins(run).select("row", pl.col("origin").to_physical())
    return hashlib.sha256(known.to_numpy().tobytes()).hexdigest()


def are_selected(run: Run) -> bool:
    """Whether only some cases have a label, so that something has chosen them."""
    return not is_silence_licit(run) and CaseLabels(run).output().summary["unknown"] > 0


def origins_matter(run: Run) -> bool:
    """Whether figures need them. With licit silence they do once our scores have led to a label."""
    if not is_silence_licit(run):
        return are_selected(run)
    return bool(_known_origins(run)["origin"].is_in(BY_MODEL).any())


def is_silence_licit(run: Run) -> bool:
    return getattr(run.settings.source, "missing", "unknown") == "licit"


def _standing_verdicts(run: Run, finder: CaseFinder) -> pl.DataFrame:
    """Each numbered `verdict` with the `row` of each case that has its label from it."""
    tables = ValidatedTables(run).load(labels=whole)
    verdicts = finder.find(tables["labels"].with_row_index("verdict"), tables.facts.labelled)
    standing = CaseLabels(run).scan().select(pl.col("row").cast(pl.UInt32), "label").collect()
    return verdicts.join(standing, ["row", "label"], "semi")


def _known_origins(run: Run) -> pl.DataFrame:
    """The `row` and `origin` of the labelled cases whose origin is not `other`."""
    key = ("origins", CaseLabels(run).output().fingerprint)
    return run.remember(key, lambda: _find_origins(run))


def reviewed_for_us(run: Run) -> pl.Series:
    """The rows whose verdict our alerts or audits may have led to, even if the rules' did too."""
    verdicts = _traced_verdicts(run)
    if verdicts is None:
        return _KNOWN.to_frame()["row"]
    is_ours = pl.col("origin").is_in(BY_MODEL).fill_null(pl.col("alerted"))
    return verdicts.group_by("row").agg(is_ours.all()).filter("origin")["row"]


def _find_origins(run: Run) -> pl.DataFrame:
    verdicts = _traced_verdicts(run)
    if verdicts is None:
        return _KNOWN.to_frame()
    return infer_origins(verdicts).filter(pl.col("origin") != "other").cast(_KNOWN)


def _traced_verdicts(run: Run) -> pl.DataFrame | None:
    """The standing verdicts as `infer_origins` takes them, or None if nothing tells an origin."""
    source = run.settings.source
    ruled = RuleAlerts(run).fired()["row"] if has_rules(source) else pl.Series(dtype=pl.UInt32)
    # Where every case has a label, our alerts and samples have chosen none.
    drawn, alerted = drawn_cases([]), _ALERTED.to_frame()
    could_choose = are_selected(run) or is_silence_licit(run)
    if could_choose:
        drawn, alerted = drawn_cases(audit_samples(Archive.of(run))), alerted_cases(run)
    is_declared = getattr(getattr(source, "labels", None), "origin", None)
    is_recorded = len(ruled) or len(drawn) or len(alerted)
    if not (is_declared or is_recorded or (could_choose and _has_our_sheet(run))):
        return None
    finder = case_finder(run)
    verdicts = _standing_verdicts(run, finder)
    cases = finder.cases[verdicts["row"]]
    began = cases["start" if "start" in cases.columns else "time"]
    verdicts = verdicts.with_columns(cases["case_id"]).join(
        drawn.with_columns(drawn=True), ["case_id", "label"], "left", maintain_order="left"
    )
    verdicts = verdicts.with_columns(
        ruled=pl.col("row").is_in(ruled.implode()),
        drawn=pl.col("drawn").fill_null(False),
        version=alerted["version"].gather(find_rows(cases["case_id"], alerted["case_id"])),
        # A date alone reads as its day's midnight.
        is_earlier=(pl.col("known_at") + DAY <= began).fill_null(False),
    )
    if could_choose:
        verdicts = _with_audit_origin(verdicts, Audit.of(run).supplied())
    could_follow = ~pl.col("is_earlier") & ~_was_trained_with(run, verdicts)
    return verdicts.with_columns(alerted=pl.col("version").is_not_null() & could_follow)


def _has_our_sheet(run: Run) -> bool:
    """A verdict sheet shows its origin even if another home issued its alerts."""
    tables = ValidatedTables(run).load(labels=lambda rows: rows.drop_nulls("origin").head(1))
    return not tables["labels"].is_empty()


def _with_audit_origin(verdicts: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """An answer is the audit's, whatever else had picked its case."""
    answered = verdicts.join(answers, answers.columns, "semi")["verdict"]
    audit = pl.when(pl.col("verdict").is_in(answered.implode())).then(pl.lit("audit", ORIGIN))
    return verdicts.with_columns(pl.col("origin").fill_null(audit))


def alerted_cases(run: Run) -> pl.DataFrame:
    """Each case that an issued alert has held, and the `version` of the first model to raise it."""
    archive = Archive.of(run)
    issues = [_cases_of_issue(archive, record) for record in archive.alerts.all()]
    return pl.concat([_ALERTED.to_frame(), *issues]).group_by("case_id").min()


def _cases_of_issue(archive: Archive, record: AlertsRecord) -> pl.DataFrame:
    """An alert on a trailing window is about the review periods that the window overlaps."""
    version = record.summary["version"]
    alerts = pl.read_parquet(record.path("alerts.parquet"), columns=["case_ids"], glob=False)
    ids = alerts["case_ids"].explode(empty_as_null=False).to_list()
    reviewed_as = archive.card(version).kind.reviewed_as
    cases = pl.Series([case for one in ids for case in reviewed_as(one)], dtype=pl.String)
    return cases.to_frame("case_id").with_columns(version=pl.lit(version, pl.Int64))


def _was_trained_with(run: Run, verdicts: pl.DataFrame) -> pl.Series:
    """Whether each verdict's file is as it was when the model that alerted its case was trained.

    The first night scores the whole test window, and its alerts did not supply those labels.
    """
    today = defaultdict(set)
    for path, digest in run.sources.items():
        today[PurePath(path).name].add(digest)
    pairs = verdicts.select("version", "file").drop_nulls().unique()
    models = Archive.of(run).models
    then = {v: set(models[v].summary["sources"].values()) for v in pairs["version"].unique()}
    # An entry of a zip is named as zip:entry.
    unchanged = [
        today.get(PurePath(file.partition(":")[0]).name, {*run.sources.values()}) <= then[version]
        for version, file in pairs.iter_rows()
    ]
    pairs = pairs.with_columns(unchanged=pl.Series(unchanged, dtype=pl.Boolean))
    found = verdicts.join(pairs, ["version", "file"], "left", maintain_order="left")
    return found["unchanged"].fill_null(False)
