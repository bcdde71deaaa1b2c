"""What a child process has used, against its limits."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from coursekit.running.limits import Limits

MOST_FILES = 500


class Meter:
    """Time is processor time plus time spent asleep. Waiting for a turn on a busy machine is neither."""

    def __init__(self, pid: int, scratch: Path, limits: Limits) -> None:
        self._scratch, self._limits = scratch, limits
        self._process: psutil.Process | None = None
        self.seconds = self._cpu = self._memory_at_start = 0.0
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            # In a Windows virtual environment, python.exe only launches the real interpreter.
            self._process = (process.children() or [process])[0] if psutil.WINDOWS else process
            self._memory_at_start = self._process.memory_info().rss

    @property
    def is_out_of_time(self) -> bool:
        return self.seconds > self._limits.seconds

    def restart_clock(self) -> None:
        with suppress(psutil.Error):
            self.seconds, self._cpu = 0.0, self._cpu_seconds()

    def excess(self, interval: float) -> str | None:
        """Call once per `interval`. Says which limit is passed, if any."""
        limits = self._limits
        try:
            spent = self._cpu_seconds() - self._cpu
            self._cpu += spent
            self.seconds += spent if self._wants_processor() else max(spent, interval)
            if self._process and self._process.memory_info().rss - self._memory_at_start > limits.memory_mb * 2**20:
                return f"Your answer took more than {limits.memory_mb} MB of memory. Does something grow without end?"
            if self._process and self._process.num_threads() > limits.threads + (os.cpu_count() or 1):
                return f"Your answer started more than {limits.threads} threads."
        except psutil.Error:
            self.seconds += interval
        if self.is_out_of_time:
            return f"Your answer ran for more than {limits.seconds:g} seconds. Is there a loop that never ends?"
        if self._too_much_on_disk():
            return f"Your answer wrote more than {limits.file_mb} MB, or more than {MOST_FILES} files."
        return None

    def _cpu_seconds(self) -> float:
        return float(sum(self._process.cpu_times()[:2])) if self._process else 0.0

    def _wants_processor(self) -> bool:
        # Only Linux tells a waiting process from a sleeping one; elsewhere all time counts.
        if not self._process or not psutil.LINUX:
            return False
        for thread in self._process.threads()[: self._limits.threads]:
            with suppress(psutil.NoSuchProcess):  # It has ended since, and the others still count.
                if psutil.Process(thread.id).status() == psutil.STATUS_RUNNING:
                    return True
        return False

    def _too_much_on_disk(self) -> bool:
        size = 0
        try:
            for count, path in enumerate(self._scratch.rglob("*")):
                size += path.lstat().st_size
                if count > MOST_FILES or size > self._limits.file_mb * 2**20:
                    return True
        except OSError as error:  # A file may vanish; a path too long to follow may hide anything.
            return not isinstance(error, FileNotFoundError | NotADirectoryError)
        return False
