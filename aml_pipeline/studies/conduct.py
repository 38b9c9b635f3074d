"""Runs one study of one dataset, from its source files to its tables and charts."""

import base64
import importlib
from collections.abc import Collection
from typing import Any

from aml_pipeline.detectors.registry import ENSEMBLE
from aml_pipeline.engine.code import package_digest
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Link, Markdown, Outcome
from aml_pipeline.errors import UserError
from aml_pipeline.settings.presets import AMLWORLD_RATIOS, PAPER_RATIOS
from aml_pipeline.studies.design import Study, Variant
from aml_pipeline.studies.findings import PAGE, Findings, StudyFiles
from aml_pipeline.studies.runner import Runner
from aml_pipeline.studies.variation import SharedStore, vary
from aml_pipeline.tracking.children import parent_run
from aml_pipeline.training.names import variants as configured_variants


def conduct(run: Run, study: Study, overridden: Collection[str]) -> Outcome:
    """`overridden` names the settings given with `--set`, which win over the study's own."""
    variants = _variants(run, study, overridden)
    run = vary(run, _own_settings(run, study, overridden))
    run.store = SharedStore(run.store.root)
    module, _, function = study.procedure.partition(".")
    procedure = getattr(importlib.import_module(f"aml_pipeline.studies.{module}"), function)
    names = [variant.name for variant in variants]
    key = value_digest([study.name, names, run.settings, run.source_digest, package_digest()])
    with parent_run(run, f"study {study.name}", key, {"study": study.name}) as parent:
        runner = Runner(run, study, parent)
        findings: Findings = procedure(runner, variants)
        findings.notes += runner.skipped
        output = StudyFiles(run, study, findings).ensure()
        if parent.tags.get("files") != output.fingerprint:
            for name in output.files:
                parent.log_file(output.path(name))
            parent.set_tags({"files": output.fingerprint})
    metadata: dict[str, Any] = {"tables": Markdown(findings.markdown())}
    for chart in output.summary["charts"]:
        image = base64.b64encode(output.path(f"{chart}.png").read_bytes()).decode()
        metadata[f"chart {chart}"] = Markdown(f"![{chart}](data:image/png;base64,{image})")
    metadata |= {"mlflow": Link(parent.url), "report": output.path(PAGE), "folder": output.folder}
    metadata |= {"skipped": list(runner.skipped), "results": findings.results} | runner.counts
    return Outcome(output.fingerprint, metadata | {"settings": findings.settings})


def _variants(run: Run, study: Study, overridden: Collection[str]) -> list[Variant]:
    configured_variants(run.settings)  # which names a misspelt detector
    named = [name for name in run.settings.detectors if name != ENSEMBLE]
    variants = study.variants(named if "detectors" in overridden else study.detectors or named)
    if not variants:
        raise UserError(f"{study.name} needs one of the detectors {', '.join(study.detectors)}.")
    return variants


def _own_settings(run: Run, study: Study, overridden: Collection[str]) -> dict[str, Any]:
    settings = run.settings
    # A study retrains nothing, and these would forbid the random protocol.
    own: dict[str, Any] = {"schedule": None, "drift.retrain": False}
    if "seeds" not in settings.model_fields_set:
        own["seeds"] = list(range(settings.study.seed_count))
    if study.by_ratio and "label_ratios" not in overridden:
        own["label_ratios"] = (
            AMLWORLD_RATIOS if settings.source.format == "amlworld" else PAPER_RATIOS
        )
    return own
