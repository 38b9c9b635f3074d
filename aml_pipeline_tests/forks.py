"""Real processes that start at once, as forks of a server that has done the imports."""

import atexit
import ctypes
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from aml_pipeline_tests.servers import activated, end, wait_for

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["aml_pipeline_tests.warm_up"])


class Fork:
    """Is signalled and awaited as a `subprocess.Popen` is."""

    def __init__(self, child, folder):
        self._child, self._folder, self.pid = child, folder, child.pid

    def poll(self):
        return self._child.exitcode

    def wait(self, timeout=None):
        self._child.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._child.name, timeout)
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)

    def finish(self, timeout=600):
        return subprocess.CompletedProcess(self._child.name, self.wait(timeout), *self.printed())

    def printed(self):
        return [(self._folder / stream).read_text() for stream in ("stdout", "stderr")]


@contextmanager
def forked(module, arguments, environment, cwd=".", network_of=None):
    """`python -m MODULE ARGUMENTS`. It joins the private network of the process `network_of`."""
    with tempfile.TemporaryDirectory() as name:
        folder, command = Path(name), [module, *map(str, arguments)]
        setting = (command, activated(environment), cwd, network_of, folder)
        child = FORKS.Process(target=_run, name=" ".join(command), args=setting)
        child.start()
        fork = Fork(child, folder)
        wait_for((folder / "stderr").exists, "the fork to leave our process group", every=0.01)
        try:
            yield fork
        finally:
            end(fork)
            print(*fork.printed(), file=sys.stderr)  # for the report of a failed test


def _run(command, environment, cwd, network_of, folder):
    os.setsid()
    for descriptor, stream in ((1, "stdout"), (2, "stderr")):
        with (folder / stream).open("w") as file:
            os.dup2(file.fileno(), descriptor)
    if network_of:
        _join_network(network_of)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    sys.argv = command
    try:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()  # which multiprocessing would skip


def _join_network(pid):
    for kind in ("user", "net"):
        with Path(f"/proc/{pid}/ns/{kind}").open() as namespace:
            # `os.setns` came with Python 3.12.
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                raise OSError(ctypes.get_errno(), f"cannot join the {kind} namespace of {pid}")
