"""What the summary of each kind of record holds.

A record is never rewritten, so a key that was added after release 0.1.0 is `NotRequired`. mypy
does not check that such a key is there: read it with `get`, or test for it first.

Times and lengths of time are in microseconds. A period is named by its start.
"""

from typing import Any, Literal, NotRequired, TypedDict

from aml_pipeline.engine.outputs import Committed
from aml_pipeline.engine.records import Numbered

Action = Literal["promoted", "rolled back", "challenged", "refused"]
# Who chose the labels of a comparison. Nobody did if they are `complete`. `others` are the bank's
# rules, or anyone but our models. `alerts` are our own, without enough answers from an `audit`.
Basis = Literal["complete", "others", "alerts", "audit"]


class ModelSummary(Numbered):
    """A model that a run selected. Its version is its record's number."""

    recipe: str  # its detector, features, label ratio and seed, in words
    threshold: float  # the score from which it flags a case
    fitted_until: int | None  # it saw no case from then on; None unless the protocol is temporal
    fingerprint: str  # of the output that it was copied from
    test: dict[str, float]  # the figures that it claims, which are none if it is unchecked
    preset: str
    settings: dict[str, Any]  # all of the run's settings, as JSON values
    sources: dict[str, str]  # the digest of each file that the data came from
    usage_log: str | None  # the file that lists the outputs which its run used
    # Release 0.1.0 stored none of the following.
    checked: NotRequired[bool]  # whether its test held enough labels to claim figures
    labels: NotRequired[int]  # how many labels it used
    test_from: NotRequired[int | None]  # when its test window starts, if the protocol is temporal
    ledger: NotRequired[str | None]  # the version of the ledger that it read; None for a graph
    about: NotRequired[str]  # whom `test` is about, where its labels were selected
    data_end: NotRequired[int]  # the time of the latest row that its run had
    refitted: NotRequired[bool]  # whether it learnt the test labels too, after `test` was measured


class Look(TypedDict):
    """One comparison of two models on labels. Repeated ones must each be surer."""

    digest: str  # of the challenger's version, the labels and the rule for alerts
    basis: Basis
    last: int  # the time of the latest case that it compared on


class Grounds(TypedDict):
    """What a decision rests on. A challenge or a refusal always has `passed` and `evidence`."""

    figures: dict[str, Any]  # what was measured
    passed: NotRequired[bool]  # whether the model met the promotion rule
    evidence: NotRequired[str]  # a digest of the split, the champion and the rules that judged it
    forced: NotRequired[bool]  # whether a user promoted it over an objection
    undecided: NotRequired[bool]  # whether it has not passed only for want of evidence
    look: NotRequired[Look]  # only of a comparison in the shadow, or on labels that a model chose


class Decision(Numbered, Grounds):
    """What the promotion rule or a user did with a model."""

    action: Action
    version: int  # the model that it is about; for a rollback, the one that returns
    by: str  # a user's name, or "the promotion rule"
    reason: str
    champion_before: int | None


class PeriodInputs(TypedDict):
    """What went into a period's scores, in enough detail to notice a correction."""

    input_digest: str  # of all rows that the model read, its look-back and hindsight included
    oldest_input: list[int]  # the start of the oldest period that it read, and that period's rows
    own_input: str  # a digest of the period's own rows
    ledger: NotRequired[str | None]  # its version; None for a graph, and absent in release 0.1.0


class Scoring(TypedDict):
    """Which model scored how many cases, and under which rule."""

    version: int  # of the model
    threshold: float | None  # without one, the budget is filled
    budget: NotRequired[float]  # a count of cases, or a share under 1; absent in release 0.1.0
    period_length: int
    cases: int
    flagged: int


class ScoresSummary(Numbered, Scoring):
    """The scores of one period, or of files that were given by hand."""

    input_digest: str  # of all that the model read
    # Only the scores of files that were given by hand have this.
    files: NotRequired[list[str]]
    # Only the scores of a period have the following. `PeriodInputs` explains the last three.
    period: NotRequired[int]
    period_name: NotRequired[str]  # as the dataset's clock writes it
    drift: NotRequired[dict[str, Any]]  # as `DriftJudge.measure` gives it
    oldest_input: NotRequired[list[int]]
    own_input: NotRequired[str]
    ledger: NotRequired[str | None]


class AlertsSummary(Numbered, PeriodInputs):
    """One issue of a period's alerts. It holds only what changed since the issue before."""

    scores_record: int  # the number of the scores that decided these alerts
    raised: int  # how many alerts are new
    revised: int
    withdrawn: int
    # The following repeat the summary of those scores.
    period: int
    period_name: str
    period_length: int
    version: int
    threshold: float | None
    cases: int


class Stratum(TypedDict):
    """Cases of an audit's frame that all had the same chance to be drawn."""

    flagged: bool
    disputed: bool  # whether a shadow challenger disagreed with the champion about them
    lowest_score: float
    highest_score: float
    cases: int
    drawn: int
    chance: float


class SampleSummary(Numbered):
    """One draw of cases for review. `model/samples.py` describes its files."""

    purpose: Literal["audit"]
    seed: int  # with the record's number and its frame, it gives the same draw again
    cases: int  # in the frame
    drawn: int
    span: list[str]  # the names of the frame's first and last period
    models: list[str]  # whose scores made the strata
    strata: list[Stratum]
    verdicts_by_file: dict[str, int]  # how many verdicts each label file held at the draw


class ShadowSummary(Numbered):
    """What a challenger made of a period that the champion had issued. It raised nothing."""

    period: int
    period_name: str
    version: int  # of the challenger
    scores_record: int  # the number of the champion's scores that it was compared with
    alerted_by_both: int  # this and the following count cases
    champion_only: int
    challenger_only: int
    disputed: int


ShadowRecord = Committed[ShadowSummary]
ModelRecord = Committed[ModelSummary]
ScoresRecord = Committed[ScoresSummary]
AlertsRecord = Committed[AlertsSummary]
SampleRecord = Committed[SampleSummary]
