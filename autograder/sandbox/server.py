"""The process that children are forked from.

It imports the frameworks once and runs none of their operations, since a child forked after one hangs. A child
inherits all of its memory, so it never holds a key, a seed, a solution or a submission.
"""

import ctypes
import importlib
import json
import os
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import msgspec

from autograder.sandbox.enclosure import RELEASED_CELLS, Enclosure
from autograder.source.course import PACKAGE
from coursekit.diagnosis.worker import work as diagnose
from coursekit.loading.statements import study
from coursekit.running import wire
from coursekit.running.answers import framework_calls
from coursekit.running.limits import Limits
from coursekit.running.worker import loading_for_good, silence_standard_streams, work

LONGEST_MESSAGE = 2**16
REPLY_DESCRIPTOR = 3
PR_SET_PDEATHSIG = 1
# What every child would otherwise import on first use.
ALWAYS_USED = ["coursekit.inputs", "data_scripts.sources", "numpy.ma"]


class Server:
    def __init__(self, channel: socket.socket, enclosure: Enclosure | None) -> None:
        self._channel, self._enclosure = channel, enclosure
        self._root = Path.cwd()
        self._children: set[int] = set()
        self._confine: Callable[..., None] = lambda scratch, limits: None

    def probe(self, frameworks: list[str]) -> dict[str, str]:
        """Takes the strictest way that a real child proves to hold and to work. Says which, or why there is none."""
        if (enclosure := self._enclosure) is None:
            return {"way": "nothing"}
        try:
            from autograder.sandbox.confinement import confine, ways_to_confine
            from autograder.sandbox.filesystem import reading_rules
            from autograder.sandbox.probe import Probe

            probe = Probe(enclosure, frameworks, self._root / "canary")
        except (ImportError, RuntimeError, OSError) as error:
            return {"refusal": str(error)}
        if enclosure.user:
            self._root.chmod(0o711)
        faults = {}
        for way in ways_to_confine(reading_rules([Path(enclosure.hidden), PACKAGE]), enclosure.user):
            self._confine = partial(confine, way, reply_descriptor=REPLY_DESCRIPTOR)
            faults[str(way)] = self._in_a_child(partial(probe.fault, way))
            if not faults[str(way)]:
                return {"way": f"seccomp and {way}"}
        return {"refusal": ".\n".join(f"with {way}, {fault}" for way, fault in faults.items())}

    def _in_a_child(self, find_fault: Callable[[Path], str]) -> str:
        scratch, (reading, writing) = Path(tempfile.mkdtemp(dir=self._root)), os.pipe()
        child = self.fork(scratch, Limits(), writing, lambda replies: replies.write(wire.dumps(find_fault(scratch))))
        with os.fdopen(reading, "rb") as replies:
            verdict = replies.read()
        self.stop(child)
        return str(wire.loads(verdict)) if verdict else "a confined process dies at once"

    def fork(self, scratch: Path, limits: Limits, descriptor: int, task: Callable[[BinaryIO], object]) -> int:
        server = os.getpid()
        if (pid := os.fork()) == 0:
            self._be_child(server, scratch, limits, descriptor, task)
        os.close(descriptor)
        self._children.add(pid)
        return pid

    def _be_child(
        self, server: int, scratch: Path, limits: Limits, descriptor: int, task: Callable[[BinaryIO], object]
    ) -> NoReturn:
        try:
            os.setsid()
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
            self._channel.close()
            os.dup2(descriptor, REPLY_DESCRIPTOR)
            silence_standard_streams()
            os.closerange(REPLY_DESCRIPTOR + 1, 4096)
            os.chdir(scratch)
            os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
            replies = os.fdopen(REPLY_DESCRIPTOR, "wb", closefd=False)
            try:
                self._confine(scratch, limits)
            except Exception as error:
                replies.write(wire.dumps(f"{type(error).__name__}: {error}"))
            else:
                if os.getppid() == server:
                    task(replies)
            replies.flush()
        finally:
            os._exit(0)

    def stop(self, pid: int) -> int:
        os.kill(pid, signal.SIGKILL)
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)  # Unconfined, it may have children of its own.
        self._children.remove(pid)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def serve(self, frameworks: list[str]) -> None:
        try:
            self._send(outcome := self.probe(frameworks))
            if "refusal" in outcome:
                return
            with loading_for_good():
                for framework in frameworks:
                    framework_calls(framework).prepare_to_fork()
                for module in ALWAYS_USED:
                    importlib.import_module(module)
                for source in json.loads((self._root / RELEASED_CELLS).read_bytes()):
                    study(source)
            while True:
                message, descriptors, _, _ = socket.recv_fds(self._channel, LONGEST_MESSAGE, 1)
                if not message:
                    return
                request = json.loads(message)
                if descriptors:
                    task = diagnose if request["diagnoses"] else work
                    self._send(self.fork(Path(request["scratch"]), Limits(**request["limits"]), descriptors[0], task))
                else:
                    self._send(self.stop(request["stop"]))
        finally:
            for pid in list(self._children):
                self.stop(pid)
            shutil.rmtree(self._root, ignore_errors=True)

    def _send(self, reply: Any) -> None:
        self._channel.send(json.dumps(reply).encode())


if __name__ == "__main__":
    setup = json.loads(sys.argv[1])
    around = msgspec.convert(setup["enclosure"], Enclosure | None)
    with suppress(ConnectionError):
        Server(socket.socket(fileno=setup["channel"]), around).serve(setup["frameworks"])
    os._exit(0)  # Unloading the frameworks takes seconds.
