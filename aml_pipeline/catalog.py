"""The assets that a dataset's settings call for. Dagster loads this, so it imports no step."""

import importlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from aml_pipeline.detectors.registry import ENSEMBLE
from aml_pipeline.engine.run import Run
from aml_pipeline.settings.compute import Work
from aml_pipeline.settings.pipeline import Settings
from aml_pipeline.settings.registry import DETECTORS
from aml_pipeline.settings.sources import BookingsSource, PaymentsSource
from aml_pipeline.training.names import detector_asset, detector_work, encoder_asset, variants
from aml_pipeline.validation import rules
from aml_pipeline.validation.suite_file import suite_checks

LEDGER = "ledger"
_READ_LEDGER = (
    "rule_alerts",
    "scores",
    "alerts",
    "drift",
    "shadow_scores",
)  # beside `reads_source`
Purpose = Literal["admission", "training", "arrivals", "scoring", "shadow"]

_FEATURE_SETS = {
    "lf": "Local features (LF): what each case says about itself.",
    "af": "All features (AF): the local ones, and those of the case's history and neighbours.",
}
_GRID_STEP = "training.grid.Grid"
_KNN_STEP = "training.pretraining.KnnGraph"
_SPLIT_CASES = ("cases", "split")  # features come with their cases' edges and visible part


@dataclass(frozen=True)
class Entry:
    name: str
    step: str  # its module and class within this package
    needs: tuple[str, ...]  # every asset whose output it reads, and not only the nearest
    description: str
    arguments: tuple[str, ...] = ()
    checks: dict[str, str] = field(default_factory=dict)
    blocking: bool = True  # whether a failed check withholds the output
    job: Purpose = "training"
    reads_source: bool = False  # so it follows the dataset's `upstream` assets
    work: Work | None = None  # where it is heavy: the kind that sets its pool and its requests

    @property
    def jobs(self) -> tuple[str, ...]:
        """Admission has no job of its own. It starts both of the jobs that read new rows."""
        return ("training", "arrivals") if self.job == "admission" else (self.job,)

    def bind(self, run: Run, *more: Any) -> Any:
        module, _, name = self.step.rpartition(".")
        step_type = getattr(importlib.import_module(f"aml_pipeline.{module}"), name)
        return step_type(run, *self.arguments, *more)


_RULE_ALERTS = Entry(
    "rule_alerts",
    "training.rule_alerts.RuleAlerts",
    ("validated_tables", "cases"),
    "The cases that the bank's rules alerted, by scenario. No model learns from them.",
    checks=rules.RULE_ALERT_RULES,
)
_OPERATING_ENTRIES = [
    Entry(
        "champion",
        "governance.champion.Champion",
        ("validated_tables", "cases", "labels", "split", "evaluation"),
        "Registers the selected model, and judges it against the floor or the champion.",
        work="scoring",
    ),
    Entry(
        "performance",
        "scoring.performance.Performance",
        # It also reads whichever periods have been issued. Were that declared, Dagster would warn
        # before each first training that `scores` is missing.
        ("validated_tables", "cases", "labels", "split", "champion"),
        "How the issued scores did in each period whose labels have matured.",
        checks=rules.PERFORMANCE_RULES,
        blocking=False,
    ),
    Entry(
        "report",
        "governance.report.Report",
        (
            "source_tables",
            "validated_tables",
            "cases",
            "labels",
            "split",
            "evaluation",
            "champion",
            "performance",
        ),
        "One HTML file for a model-risk review.",
    ),
    Entry(
        "arrivals",
        "scoring.arrivals.Arrivals",
        ("champion",),
        "Finds the periods that new or corrected rows leave to be scored.",
        checks=rules.ARRIVAL_RULES,
        blocking=False,
        job="arrivals",
        reads_source=True,
    ),
    Entry(
        "scores",
        "scoring.scores.Scores",
        ("arrivals", "champion"),
        "The champion's score and rank for every case of a period, kept for good.",
        checks=rules.VOLUME_RULES,
        blocking=False,
        job="scoring",
        work="scoring",
    ),
    Entry(
        "alerts",
        "scoring.alerts.Alerts",
        ("arrivals", "champion", "scores"),
        "A period's accounts to review, ranked and with their reasons.",
        job="scoring",
        work="scoring",  # in a process of its own, it scores the period again
    ),
    Entry(
        "drift",
        "scoring.drift.Drift",
        ("arrivals", "champion", "scores"),
        "How far a period's features and scores are from training.",
        checks=rules.DRIFT_RULES,
        blocking=False,
        job="scoring",
    ),
]
_SHADOW_ENTRY = Entry(
    "shadow_scores",
    "scoring.shadow.ShadowScores",
    ("champion", "scores", "alerts"),
    "The challenger's scores for the issued periods, and which cases it disputes.",
    job="shadow",
    work="scoring",
)


def catalog(settings: Settings) -> dict[str, Entry]:
    chosen = variants(settings)
    members = tuple(detector_asset(*variant) for variant in chosen if variant[0] != ENSEMBLE)
    learnt: list[Entry] = []
    for detector, feature_set in chosen:
        learnt += _detector_entries(settings, detector, feature_set, members)
    entries = data_entries(settings) + learnt
    compared = tuple(detector_asset(*variant) for variant in chosen)
    needs = ("validated_tables", "cases", "labels", "split", *compared)
    description = "Every model's test figures, and the one that did best on validation."
    entries.append(Entry("evaluation", "training.evaluation.Evaluation", needs, description))
    scoring: Work = "scoring" if any(DETECTORS[name].neural for name, _ in chosen) else "cpu"
    of_models = _needs_of_any_model(learnt)
    for entry in _OPERATING_ENTRIES + ([_SHADOW_ENTRY] if settings.shadow.enabled else []):
        needs = entry.needs + of_models.get(entry.name, ())
        entries.append(replace(entry, needs=needs, work=entry.work and scoring))
    if _has_rules(settings):
        entries = _with_rules(entries, learnt)
    if isinstance(settings.source, PaymentsSource):
        entries = [_ledger_entry(settings), *map(_after_ledger, entries)]
    return {entry.name: entry for entry in entries}


def _has_rules(settings: Settings) -> bool:
    return isinstance(settings.source, PaymentsSource) and settings.source.rules is not None


def _with_rules(entries: list[Entry], learnt: list[Entry]) -> list[Entry]:
    """The rules' alerts decide the labels' origins, so they reach whatever measures a model."""
    models = tuple(entry.name for entry in learnt if entry.step == _GRID_STEP)
    comparison = Entry(
        "rules_comparison",
        "training.rules_comparison.RulesComparison",
        ("validated_tables", "cases", "labels", "split", "rule_alerts", *models, "evaluation"),
        "What the model finds of the rules' cases, what it could drop, and what it adds.",
    )
    further = dict.fromkeys(("evaluation", "champion", "performance"), ("rule_alerts",))
    found = []
    for entry in entries:
        needs: tuple[str, ...] = further.get(entry.name, ())
        if entry.name == "report":
            found.append(comparison)
            needs = ("rule_alerts", comparison.name)
        found.append(replace(entry, needs=entry.needs + needs))
    return found


def _needs_of_any_model(learnt: list[Entry]) -> dict[str, tuple[str, ...]]:
    """Any detector may be selected. The champion may fit it again, and the report explains it."""
    to_fit = {entry.name: entry for entry in learnt if entry.step != _KNN_STEP}
    to_explain = [name for name, entry in to_fit.items() if entry.work != "pretraining"]
    return {"champion": tuple(to_fit), "report": tuple(to_explain)}


def _party_checks(settings: Settings) -> dict[str, str]:
    source = settings.source
    return rules.PARTY_RULES if isinstance(source, PaymentsSource) and source.party_files() else {}


def _ledger_entry(settings: Settings) -> Entry:
    own_checks = suite_checks(settings.expectations) if settings.expectations else {}
    side_checks = rules.SIDE_RULES if isinstance(settings.source, BookingsSource) else {}
    return Entry(
        LEDGER,
        "admission.step.Admission",
        (),
        "Every payment that was admitted, once. What is implausible is held back.",
        checks=rules.ADMISSION_RULES | side_checks | _party_checks(settings) | own_checks,
        blocking=False,
        job="admission",
        reads_source=True,
    )


def _after_ledger(entry: Entry) -> Entry:
    """Only the ledger reads a source of payments, and the other assets read the ledger."""
    if not entry.reads_source and entry.name not in _READ_LEDGER:
        return entry
    return replace(entry, needs=(LEDGER, *entry.needs), reads_source=False)


def data_entries(settings: Settings) -> list[Entry]:
    """From the source files to the split, in order."""
    is_ledger = isinstance(settings.source, PaymentsSource)
    return [
        Entry(
            "source_tables",
            "training.tables.SourceTables",
            (),
            "A ledger's labels, or a graph's files, read into tables.",
            reads_source=True,
            work="cpu",
        ),
        Entry(
            "validated_tables",
            "training.tables.ValidatedTables",
            ("source_tables",),
            "The tables, once they pass their checks. Nothing below runs on data that fails.",
            checks=rules.LEDGER_RULES | _party_checks(settings) if is_ledger else rules.GRAPH_RULES,
        ),
        Entry(
            "cases",
            "training.cases.CaseTable",
            ("validated_tables",),
            "The things to score, in time order, and the edges between them.",
        ),
        Entry(
            "labels",
            "training.cases.CaseLabels",
            ("validated_tables", "cases"),
            "The label of each case that has one.",
        ),
        *([_RULE_ALERTS] if _has_rules(settings) else []),
        Entry(
            "split",
            "training.split.SplitCases",
            ("validated_tables", "cases", "labels"),
            "The train, validation and test parts, and the labels that each budget may use.",
            checks=rules.LEDGER_SPLIT_RULES if is_ledger else rules.SPLIT_RULES,
        ),
    ]


def _detector_entries(
    settings: Settings, detector: str, feature_set: str, members: tuple[str, ...]
) -> list[Entry]:
    kind, only = DETECTORS[detector], (feature_set,)
    features, knn = f"features_{feature_set}", f"knn_graph_{feature_set}"
    entries = [
        Entry(
            features,
            "training.features.Features",
            _SPLIT_CASES,
            _FEATURE_SETS[feature_set],
            only,
            work="cpu",
        )
    ]
    encoder, featured = encoder_asset(detector, feature_set), (*_SPLIT_CASES, features)
    needs = (*featured, *members) if detector == ENSEMBLE else featured
    if kind.needs_encoder:
        needs += (encoder,)
        similar = "Each case's most similar cases, found with FAISS."
        pretrained = "The graph encoder, pretrained by contrast and without labels."
        entries.append(Entry(knn, _KNN_STEP, featured, similar, only, work="cpu"))
        entries.append(
            Entry(
                encoder,
                "training.pretraining.PretrainedEncoder",
                (*featured, knn),
                pretrained,
                only,
                work="pretraining",
            )
        )
    if kind.pretrains:
        needs += (encoder,)
        step = "training.self_supervision.BaselineEncoder"
        pretrained = f"The graph encoder of {detector}, pretrained without labels."
        whose = (feature_set, detector)
        entries.append(Entry(encoder, step, featured, pretrained, whose, work="pretraining"))
    if kind.needs_sequences:
        needs += ("sequences",)
        entries.append(_sequences_entry(settings))
    description = f"{kind.description} One model for each label ratio and seed."
    name = detector_asset(detector, feature_set)
    arguments, work = (detector, feature_set), detector_work(detector)
    return [*entries, Entry(name, _GRID_STEP, needs, description, arguments, work=work)]


def _sequences_entry(settings: Settings) -> Entry:
    # Only an account's sequence has tokens that are fitted on the training part.
    source = settings.source
    of_accounts = isinstance(source, PaymentsSource) and source.unit != "payment"
    needs = _SPLIT_CASES if of_accounts else ("cases",)
    description = "The payments or nodes that lead up to each case."
    return Entry("sequences", "training.features.CaseSequences", needs, description, work="cpu")
