"""The declared asset graph, against what the steps of real runs read."""

from collections import defaultdict
from functools import wraps

import pytest

from aml_pipeline.catalog import catalog
from aml_pipeline.engine.records import Records
from aml_pipeline.engine.step import Step
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.orchestration import assets
from aml_pipeline.training.tables import ValidatedTables
from aml_pipeline_tests.banks import bank_home, deliver
from aml_pipeline_tests.ruled_bank import ruled_home
from aml_pipeline_tests.runs import score_new, train

TREES = {"detectors": ["gbdt", "ensemble"]}
NETWORKS = {
    "detectors": ["gbdt", "gcpal", "transformer", "inspection_l", "ensemble"],
    "unit": "account",
    "review_period": "2d",
    "inspection_l": {"pretraining": {"epochs": 2}},
}
# Any other record has the name of its asset, or belongs to none, as an audit sample does.
RECORDS = {"models": "champion", "decisions": "champion", "shadows": "shadow_scores"}
_OUR_RECORDS = {"alerts", "samples"}  # they tell where labels came from
# These come from an earlier run. To declare them would close a cycle, or hold up a first run.
EARLIER = {
    # The champion's reading and currencies, and the periods that were issued without a ledger.
    "ledger": {"champion", "alerts"},
    "features_lf": {"champion"},  # its exchange rates
    "features_af": {"champion"},
    "sequences": {"champion"},
    "arrivals": {"scores", "alerts"},  # the periods that are issued already
    "scores": {"alerts"},
    "evaluation": _OUR_RECORDS,
    "champion": _OUR_RECORDS,
    "rules_comparison": _OUR_RECORDS,
    "performance": {"scores", *_OUR_RECORDS},  # there may be none yet
    "report": {"scores", *_OUR_RECORDS},
}


def _asset_of_records(records):
    return RECORDS.get(records.folder.name, records.folder.name)


class Reads:
    """Records the assets whose outputs or records each Dagster step asks for."""

    def __init__(self, patch):
        self.by_asset, self._asset, self._hidden = defaultdict(set), None, 0
        patch.setattr(assets, "_materialise", self._stepping(assets._materialise))
        patch.setattr(Step, "output", self._noting(Step.output, lambda step: step.asset))
        for method in ("all", "__getitem__"):
            noting = self._noting(getattr(Records, method), _asset_of_records)
            patch.setattr(Records, method, noting)
        for method in ("standing", "periods"):
            noting = self._noting(getattr(LedgerVersion, method), lambda version: "ledger")
            patch.setattr(LedgerVersion, method, noting)
        # The validated tables are the source's own files, once they have passed.
        for method in ("load", "digest"):
            noting = self._noting(getattr(ValidatedTables, method), lambda step: step.asset)
            patch.setattr(ValidatedTables, method, noting)

    def _stepping(self, materialise):
        def step(context, run, entry, key):
            # What an earlier step has left in memory would hide this one's reads.
            run._remembered.clear()
            self._asset = entry.name
            yield from materialise(context, run, entry, key)
            self._asset = None

        return step

    def _noting(self, method, asset_of):
        @wraps(method)
        def noted(owner, *arguments, **named):
            if not self._hidden and self._asset not in (None, asset_of(owner)):
                self.by_asset[self._asset].add(asset_of(owner))
            # Finding an output follows the fingerprints of all its ancestors, which is no read.
            self._hidden += 1
            try:
                return method(owner, *arguments, **named)
            finally:
                self._hidden -= 1

        return noted


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(TREES, id="trees"),
        pytest.param(NETWORKS, id="networks", marks=pytest.mark.slow),
        pytest.param(None, id="rules", marks=pytest.mark.slow),
    ],
)
def home(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bank")
    return bank_home(folder, 12, **request.param) if request.param else ruled_home(folder)


@pytest.fixture(scope="module")
def reads(home, blank_charts):
    with pytest.MonkeyPatch.context() as patch:
        recorded = Reads(patch)
        train(home)  # no period exists yet
        deliver(home, [12, 13, 14])
        score_new(home)
        # This run leaves detectors out, and finds issued periods.
        train(home, {"detectors": ["gbdt"]}, select=["report"])
    return recorded.by_asset


def test_every_read_is_declared(home, reads):
    for name, entry in catalog(home.settings("bank")).items():
        assert reads[name] - EARLIER.get(name, set()) <= set(entry.needs), name


def test_every_need_is_read(home, reads):
    entries = catalog(home.settings("bank"))
    of_models = {name for name, entry in entries.items() if entry.arguments} | {"sequences"}
    # What these read depends on the selected model, and on whether it meets a checked champion.
    excused = {
        "champion": of_models | {"validated_tables", "labels", "rule_alerts"},
        "report": of_models,
        # These read the verdicts only where some cases have no label.
        "evaluation": {"validated_tables"},
        "performance": {"validated_tables"},
        # It reads payments only for alerts that name another kind of thing than the cases.
        "rule_alerts": {"ledger"},
    }
    for name, entry in entries.items():
        # `arrivals` stores no output: it makes the partitions that the scoring job runs on.
        unread = set(entry.needs) - reads[name] - {"arrivals"}
        assert unread <= excused.get(name, set()), name
