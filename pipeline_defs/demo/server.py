"""A small HTTP server for the sample sites."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pipeline_defs.demo.pages import Reply

_STOP_POLL_SECS = 0.1


@contextmanager
def serving(listener: socket.socket, answer: Callable[[str], Reply]) -> Iterator[None]:
    """Answers each request's target, on a thread, until the block ends."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            reply = answer(self.path)
            body = reply.text.encode()
            with suppress(ConnectionError):
                self.send_response(reply.status)
                self.send_header("Content-Type", f"{reply.content_type}; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """The pipeline logs its own requests."""

    server = ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, args=[_STOP_POLL_SECS], daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
