"""A line to one of the tests' own servers that fails midway."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


@contextmanager
def failing_line(port, after_bytes, goes_silent=False):
    """Yields a port. Each connection is cut, or goes silent, once the server has sent so much."""
    ended = threading.Event()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                left = after_bytes
                while left > 0:
                    ready = select.select([server, self.request], [], [])[0][0]
                    if not (data := ready.recv(65536)):
                        return
                    if ready is server:
                        self.request.sendall(data[:left])
                        left -= len(data)
                    else:
                        server.sendall(data)
                if goes_silent:
                    ended.wait()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield relay.server_address[1]
        finally:
            ended.set()
            relay.shutdown()
