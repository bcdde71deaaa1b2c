"""One command, from its start to its exit."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # The peak of the command's own process.
    machine_cpu: float  # Seconds, of every process, so the machine must be idle otherwise.
    output: bytes


def timed(command: Sequence[object], folder: Path) -> Timing:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        began, busy, peak = time.perf_counter(), _busy_seconds(), 0
        process = psutil.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=errors)
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        output.seek(0), errors.seek(0)
        if process.wait():
            raise subprocess.SubprocessError(errors.read().decode()[-2000:])
        return Timing(seconds, peak / 2**20, _busy_seconds() - busy, output.read())


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system
