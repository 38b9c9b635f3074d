"""A network namespace with nothing but loopback, and a log of where its programs try to go."""

import os
import re
import subprocess
from contextlib import contextmanager

from aml_pipeline_tests.servers import process


@contextmanager
def private_network():
    """Yields the words that run a command inside it."""
    hold = ["unshare", "--map-root-user", "--net", "sh", "-c", "ip link set lo up && echo && cat"]
    with process(hold, os.environ, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline(), "cannot make a network namespace"
        yield ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]


def tracing(log):
    """The words that log the addresses that a command and its children use. It keeps its id."""
    calls = "--trace=bind,connect,sendto,sendmsg,sendmmsg"
    return ["strace", "--daemonize", "-f", "--seccomp-bpf", "-qq", calls, f"--output={log}"]


def addresses(log):
    """Each call's name, host and port."""
    found = r'(\w+)\(.*?sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"'
    return {(call, host, int(port)) for call, port, host in re.findall(found, log.read_text())}


def beyond_loopback(log):
    """A name lookup counts, wherever the resolver is."""
    own = ("127.0.0.1", "::1", "::ffff:127.0.0.1")
    return {
        (call, host, port) for call, host, port in addresses(log) if host not in own or port == 53
    }
