"""Finding the loop that never ends, so that the exercises that share it do not each wait out the time limit."""

import itertools
import json
import sys
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

from coursekit.notebook.cells import FILE_PREFIX
from coursekit.running.jobs import OWN_FOLDER

STACK = b"@"  # Starts a line that tells where the child is.
SAMPLE_SECONDS = 0.05
DEEPEST_CALL = 50
# Shares of the time limit: for how long one call must have lasted to be the endless one, and how long the next gets.
ENDLESS, PATIENCE = 0.8, 0.05
LEAST_PATIENCE = 0.2  # Seconds.


def report_stacks(send: Callable[[bytes], None]) -> None:
    """In the child: keeps telling which calls of the student's code are under way, and at which lines."""
    answering = threading.get_ident()

    def sample() -> None:
        numbers, calls = itertools.count(), dict[FrameType, int]()
        while True:
            time.sleep(SAMPLE_SECONDS)
            stack = [frame for frame, _ in traceback.walk_stack(sys._current_frames()[answering])][::-1]
            own = [frame for frame in stack if _is_students(frame.f_code.co_filename)][:DEEPEST_CALL]
            calls = {frame: calls.get(frame) or next(numbers) + 1 for frame in own}
            send(STACK + json.dumps([[call, _line(frame)] for frame, call in calls.items()]).encode())

    threading.Thread(target=sample, daemon=True).start()


def _line(frame: FrameType) -> str:
    return f"{frame.f_code.co_filename.rpartition(OWN_FOLDER)[2]}:{frame.f_lineno}"  # Each child has another folder.


def _is_students(filename: str) -> bool:
    return filename.startswith(FILE_PREFIX) or OWN_FOLDER in filename


class LoopFinder:
    """In the parent, for one job."""

    def __init__(self, limit_seconds: float) -> None:
        self._limit = limit_seconds
        self._endless: dict[str, str] = {}  # The lines of such loops, and the exercise that first ran into each.
        self.restart()

    def restart(self) -> None:
        self._seconds: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))  # By call and line.
        self._stack: list[tuple[int, str]] = []

    def known_loop(self, stack_line: bytes, seconds: float) -> str | None:
        """Counts these seconds. Names the earlier exercise if a call has been in its loop for long enough."""
        with suppress(ValueError, TypeError, OverflowError, RecursionError):  # An answer can write to the channel.
            self._stack = [(int(call), str(line)) for call, line in json.loads(stack_line[1:])[:DEEPEST_CALL]]
        for call, line in self._stack:
            spent = self._seconds[call]
            spent[line] += seconds
            looping = sum(spent[known] for known in spent.keys() & self._endless.keys())
            if line in self._endless and looping >= max(LEAST_PATIENCE, PATIENCE * self._limit):
                return self._endless[line]
        return None

    def blame(self, exercise: str) -> bool:
        """After the time limit. False unless one call of the student's own took nearly all of it."""
        lasting = [call for call, _ in self._stack if sum(self._seconds[call].values()) >= ENDLESS * self._limit]
        self._endless = dict.fromkeys(self._seconds[lasting[-1]] if lasting else (), exercise) | self._endless
        return bool(lasting)
