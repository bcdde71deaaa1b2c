"""A child process that runs answers: starting one, and reading what it sends."""

import os
import queue
import site
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from coursekit.running.loops import STACK
from coursekit.running.worker import LONGEST_REPLY

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"],
    "1",
)
CHILD_ENVIRONMENT = ONE_THREAD | {
    "CUDA_VISIBLE_DEVICES": "-1",
    "MPLBACKEND": "agg",
    "PYTHONHASHSEED": "0",
    "PYTHONPATH": str(Path(__file__).resolve().parents[2]),
    "PYTHONUSERBASE": site.getuserbase(),
    "PYTHONUTF8": "1",
    "TENSORFLOW_USE_CUSTOM_CONTRACTION_KERNEL": "0",  # It would be compiled for a child's first, tiny product.
}
PRIVATE_FOLDERS = ["HOME", "USERPROFILE", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR"]


@dataclass(frozen=True)
class Child:
    pid: int
    replies: IO[bytes]
    stop: Callable[[], int]  # Kills the process if it still runs, and returns its exit code.
    confined: bool = False
    requests: IO[bytes] | None = None


Launcher = Callable[[Path], Child]


def spawn(scratch: Path, module: str = "coursekit.running.worker") -> Child:
    """A new, unconfined interpreter. Works on every platform."""
    process = subprocess.Popen(
        [sys.executable, "-m", module],
        cwd=scratch,
        env=os.environ | CHILD_ENVIRONMENT | dict.fromkeys(PRIVATE_FOLDERS, str(scratch)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C must not look like a crash of the answer.
    )

    def stop() -> int:
        for descendant in _descendants(process.pid):
            with suppress(psutil.Error):
                descendant.kill()
        process.kill()
        with suppress(OSError):
            process.stdin.close()  # type: ignore[union-attr]
        return process.wait()

    assert process.stdout
    return Child(process.pid, process.stdout, stop, requests=process.stdin)


def _descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


class Replies:
    """Reads at most `count` lines, and besides them keeps the latest word on where the child is."""

    def __init__(self, channel: IO[bytes], count: int) -> None:
        self.lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.stack = b""
        threading.Thread(target=self._read, args=(channel, count), daemon=True).start()

    def _read(self, channel: IO[bytes], count: int) -> None:
        with channel:
            for _ in range(count):
                while (line := channel.readline(LONGEST_REPLY + 1)).startswith(STACK):
                    self.stack = line
                self.stack = b""
                self.lines.put(line)
                if not line:
                    break
