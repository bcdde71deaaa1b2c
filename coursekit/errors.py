"""How a command ends without a traceback: on an error of the user's, or on Ctrl-C."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTION = "Interrupted. Nothing is lost: run the command again to go on."
INTERRUPTED = 130
CLEAN_UP_SECONDS = 3


class CourseError(Exception):
    """Something that the user can put right; the message says what and how."""


@contextmanager
def ending_plainly() -> Iterator[None]:
    """Libraries swallow, wrap and log a KeyboardInterrupt, so after one nothing more is shown, and the end is sure."""
    terminal = os.dup(2)  # Standard error may be silenced at that moment.
    deadline = threading.Timer(CLEAN_UP_SECONDS, os._exit, [INTERRUPTED])

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.write(terminal, f"{INTERRUPTION}\n".encode())
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        deadline.start()
        raise KeyboardInterrupt

    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")  # Windows would choose one that has no ✓.
    usual = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        if deadline.is_alive():
            os._exit(INTERRUPTED)
        signal.signal(signal.SIGINT, usual)
        os.close(terminal)
