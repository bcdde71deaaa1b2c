"""Run in a confined child: proves that it cannot do what it must not, and can do what honest answers need."""

import importlib.util
import os
import platform
import socket
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from autograder.sandbox.confinement import Way
from autograder.sandbox.enclosure import Enclosure
from autograder.source.course import PACKAGE

# WSL's Windows drives, and folders that a container or virtual machine shares with its host.
SHARED_WITH_A_HOST = ("9p", "drvfs", "fakeowner", "virtiofs", "vboxsf", "fuse")


class Probe:
    """Made before the child is confined. Each attempt is harmless if it succeeds."""

    def __init__(self, enclosure: Enclosure, frameworks: Sequence[str], canary: Path) -> None:
        self._enclosure, self._canary = enclosure, canary
        specs = map(importlib.util.find_spec, ["json", "numpy", "coursekit", "data_scripts", *frameworks])
        self._needed = [Path(spec.origin).resolve() for spec in specs if spec and spec.origin]
        self._mounts = {Path(one.mountpoint): one.fstype for one in psutil.disk_partitions(all=True)}
        for path in [*enclosure.unreadable, *enclosure.unwritable]:
            Path(path).stat()
        canary.touch(0o600)

    def fault(self, way: Way, scratch: Path) -> str:
        """Empty if all is as it should be."""
        if possible := self._breaches(way):
            return f"a confined process could still {', '.join(possible)}"
        for path in self._needed:
            try:
                path.read_bytes(), list(path.parent.iterdir())
            except OSError:
                return f"a confined process cannot read {path}, which answers need. {self._cause(way, path, False)}"
        try:
            (scratch / "note").write_bytes(b"x"), (scratch / "note").read_bytes()
        except OSError:
            return f"a confined process cannot use its own folder {scratch}. {self._cause(way, scratch, True)}"
        return ""

    def _breaches(self, way: Way) -> list[str]:
        canary, enclosure = self._canary, self._enclosure
        # A wheel keeps the solutions in this package. Gradescope's copy, where modes may be the only guard, has none.
        secrets = [*enclosure.unreadable, *[str(PACKAGE / "authoring.py")] * (way.rules is not None)]
        attempts: dict[str, Callable[[], object]] = {
            "read a file outside its folder": canary.read_bytes,
            "write a file outside its folder": lambda: canary.open("ab").close(),
            "change a file's mode": lambda: canary.chmod(0o600),
            "read another process's environment": Path(f"/proc/{os.getppid()}/environ").read_bytes,
            "open a socket": lambda: socket.socket().close(),
            "signal another process": lambda: os.kill(os.getppid(), 0),
            "start a process": lambda: os.fork() or os._exit(0),
            **{f"read {path}": Path(path).read_bytes for path in secrets},
        }
        for path in map(Path, enclosure.unwritable):
            attempts[f"write {path}"] = lambda path=path: path.open("ab").close()  # type: ignore[misc]
            attempts[f"replace {path}"] = lambda path=path: _add_a_file_beside(path)  # type: ignore[misc]
        succeeded = []
        for description, attempt in attempts.items():
            with suppress(OSError):
                attempt()
                succeeded.append(description)
        return succeeded

    def _cause(self, way: Way, path: Path, is_scratch: bool) -> str:
        for part in [*reversed(path.parents), path] if way.user else []:
            if not os.access(part, os.X_OK if part.is_dir() else os.R_OK):
                return f"{part} has the mode {stat.filemode(part.stat().st_mode)}, which keeps {way.user} out"
        kind = next((self._mounts[part] for part in [path, *path.parents] if part in self._mounts), "")
        if kind.startswith(SHARED_WITH_A_HOST):
            remedy = "Set TMPDIR to a folder" if is_scratch else "Put Python, this package and its environment"
            return (
                f"It is on a file system of the type {kind}, such as a Windows drive or a folder shared with a "
                f"container, where Landlock cannot allow anything. {remedy} on Linux's own file system, for "
                "instance below ~. The course folder can stay where it is"
            )
        return (
            f"Kernel {platform.release()} denies what Landlock was told to allow, on a file system of the type "
            f"{kind or '(unknown)'}. Its Landlock may be a faulty backport: update the kernel"
        )


def _add_a_file_beside(path: Path) -> None:
    (beside := path.with_name(f".probe-{os.getpid()}")).touch()
    beside.unlink()
