"""`course mark`: the desk, on the loopback address."""

import errno
import logging
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing
from typing import Any

from waitress import create_server

from autograder.desk.app import LARGEST_REQUEST, Desk
from coursekit.errors import CourseError

USUAL_PORTS = range(8888, 8908)


def serve(desk: Desk, port: int | None, browser: bool, announce: Callable[[str], None]) -> None:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # Requests that wait for their turn are no news.
    server = _listen(desk, port)
    address = f"http://127.0.0.1:{server.effective_port}/?token={desk.token}"
    announce(address)
    with closing(desk):
        threading.Thread(target=desk.warm_up, daemon=True).start()
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run()


def _listen(desk: Desk, port: int | None) -> Any:
    options = {"threads": 8, "max_request_body_size": LARGEST_REQUEST, "clear_untrusted_proxy_headers": False}
    for candidate in USUAL_PORTS if port is None else [port]:
        try:
            return create_server(desk.app, host="127.0.0.1", port=candidate, connection_limit=400, **options)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise CourseError(
        f"Port {port or USUAL_PORTS[0]} is taken. If a desk is running, use its address; or give another --port."
    )
