"""A night of 100,000 payments, admitted after 500 such nights and after 50.

Both ledgers get the same nights in turn, and keep every file. Nights alternate between the command
and a call whose imports are done, since starting Python would hide a difference. Its ratio is the
larger of those two ways' ratios of median times, so less is better.
"""

import shutil
from importlib import import_module
from pathlib import Path

from benchmarks.exports import count_admitted, deliver, exports_in, write_exports
from benchmarks.harness import Facts, Session, Trial, require
from benchmarks.homes import DATASET, aml
from benchmarks.rows.admit import in_words, summary

_SIZE, _HISTORIES = 50_000_000, {"short": 50, "long": 500}  # in days
_NIGHTS = 7  # of each way
_ACCOUNTS = 10  # for each payment of one night
_MOST_RATIO = 1.5


def _prepare(folder: Path, night: int, nights: int) -> None:
    last = _HISTORIES["long"]
    write_exports(folder, last + nights, night, night * _ACCOUNTS, days=None)
    for name, days in _HISTORIES.items():
        deliver(folder / name, exports_in(folder)[last - days : last])
        aml(folder / name, "admit", DATASET)


def _deliver_night(trial: Trial) -> None:
    deliver(trial.folder, [exports_in(trial.folder.parent)[_HISTORIES["long"] + trial.repeat]])


def command(trial: Trial) -> Facts:
    _deliver_night(trial)
    with trial.timed():
        said = aml(trial.folder, "admit", DATASET)
    require(f"(+{trial.size:,})" in said, f"the night was not admitted: {said}")
    return {}


def in_process(trial: Trial) -> Facts:
    from aml_pipeline.admission.step import admit_dataset, failed_checks
    from aml_pipeline.engine.run import Run
    from aml_pipeline.settings.home import Home

    import_module("deltalake")  # a commit would import it
    _deliver_night(trial)
    home = Home(trial.folder / "aml.yaml", trial.folder / ".aml")
    run = Run(home, DATASET, "default", home.settings(DATASET), sources={})
    with trial.timed():
        admitted = admit_dataset(run, for_scoring=False)
        failed = failed_checks(run, admitted.ledger)
    require(admitted.rows_read == trial.size and not failed, "the night was not read once, whole")
    return {}


_WAYS = {"the command": command, "in process": in_process}


class AdmitNight:
    def run(self, session: Session) -> Facts:
        night = max((session.size or _SIZE) // _HISTORIES["long"], 1)
        turns = list(_WAYS) * (session.repeats or _NIGHTS)
        folder = session.scratch / "nights"
        folder.mkdir(exist_ok=True)
        session.once(_prepare, folder, night, len(turns))
        trials: dict[str, dict[str, list[Trial]]] = {way: {} for way in _WAYS}
        for number, way in enumerate(turns):
            for name in _HISTORIES:
                trial = session.trial(_WAYS[way], folder / name, night, number)
                trials[way].setdefault(name, []).append(trial)
        for name, days in _HISTORIES.items():
            files = tuple(exports_in(folder)[_HISTORIES["long"] - days :])
            session.once(count_admitted, folder / name, files)
            shutil.rmtree(folder / name)
        ways = {way: {name: summary(own) for name, own in trials[way].items()} for way in _WAYS}
        ratios = {way: one["long"]["median"] / one["short"]["median"] for way, one in ways.items()}
        figures = {"ratio": max(ratios.values()), "target": _MOST_RATIO, "night": night}
        return figures | {"ratios": ratios, "ways": ways}

    def describe(self, figures: Facts) -> str:
        night = figures["night"]
        lines = [f"nights of {night:,} payments; target: a ratio of at most {_MOST_RATIO}"]
        for way, sides in figures["ways"].items():
            lines.append(f"{way}: ratio {figures['ratios'][way]:.2f}")
            for name, days in _HISTORIES.items():
                lines.append(f"  on {days * night:,} payments: {in_words(sides[name])}")
        return "\n".join(lines)


BENCHMARK = AdmitNight()
