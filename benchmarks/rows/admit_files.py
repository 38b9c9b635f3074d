"""`aml admit` on 1,400 small CSV files, one for each day. A size changes how many there are.

Its ratio is of the time to the target, so less is better.
"""

from pathlib import Path

from benchmarks.exports import count_admitted, exports_in, write_exports
from benchmarks.harness import Facts, Session
from benchmarks.rows.admit import first_admission, in_words, summary

_FILES, _ROWS_A_FILE, _ACCOUNTS = 1_400, 100, 3_000
_MOST_SECONDS = 10


def prepare(folder: Path, payments: int) -> None:
    write_exports(folder, max(payments // _ROWS_A_FILE, 1), _ROWS_A_FILE, _ACCOUNTS, days=None)


class AdmitFiles:
    def run(self, session: Session) -> Facts:
        size, repeats = session.size or _FILES * _ROWS_A_FILE, session.repeats or 3
        folder = session.prepared(prepare, size)
        ours = summary([session.trial(first_admission, folder, size, n) for n in range(repeats)])
        files = tuple(exports_in(folder))
        admitted = session.once(count_admitted, folder / "home", files)
        ratio = ours["median"] / _MOST_SECONDS
        return {"ratio": ratio, "size": admitted, "files": len(files), "ours": ours}

    def describe(self, figures: Facts) -> str:
        return (
            f"{figures['size']:,} payments in {figures['files']:,} files; "
            f"target: {_FILES:,} files in at most {_MOST_SECONDS} s\n"
            f"`aml admit`: {in_words(figures['ours'])}"
        )


BENCHMARK = AdmitFiles()
