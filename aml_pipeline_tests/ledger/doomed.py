"""`aml admit bank` in a process that kills itself just before a chosen step.

    python -m aml_pipeline_tests.ledger.doomed [STAGE NUMBER]

It prints the stage of each step that it comes to. Without arguments it runs to its end.
"""

import os
import signal
import sys
from collections import Counter
from pathlib import Path

import deltalake
import deltalake.transaction

from aml_pipeline.cli import main
from aml_pipeline.ledger import intake, pages, spool


class Steps:
    def __init__(self, last):
        self.last, self.taken = last, Counter()
        self.out = os.dup(1)  # the command sends its own output elsewhere while it works

    def take(self, stage):
        self.taken[stage] += 1
        os.write(self.out, f"step {stage}\n".encode())
        if [stage, str(self.taken[stage])] == self.last:
            os.kill(os.getpid(), signal.SIGKILL)

    def hear(self, event, arguments):
        """A rename's stage is the ledger's folder that the file goes to."""
        if event == "open" and str(arguments[0]).endswith(".csv"):
            self.take("reading")
        elif event == "os.rename" and "ledgers" in (parts := Path(arguments[1]).parts):
            self.take(parts[parts.index("ledgers") + 3])
        elif event in ("os.remove", "os.rmdir") and self.taken["committed"]:
            path, folder = arguments
            if folder != -1 or "ledgers" in Path(path).parts:  # `rmtree` names only the entry
                self.take("sweeping")

    def around(self, commit):
        """Delta commits outside Python, where no event is raised."""

        def committing(*arguments, **options):
            self.take("committing")
            commit(*arguments, **options)
            self.take("committed")

        return committing


if __name__ == "__main__":
    if "SMALL_PAGES" in os.environ:
        pages.PAGE_ROWS, intake._SPOOLED_ROWS, spool._SAMPLE_STEP = 8, 5, 1
    steps = Steps(sys.argv[1:])
    for owner, name in (
        (deltalake.DeltaTable, "create_write_transaction"),
        (deltalake.transaction, "create_table_with_add_actions"),
    ):
        setattr(owner, name, steps.around(getattr(owner, name)))
    sys.addaudithook(steps.hear)
    sys.argv = ["aml", "admit", "bank"]
    main()
