"""Confine the calling process, and test that the confinement holds. Linux only."""

import os
import resource
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from autograder.sandbox.filesystem import Rule, restrict_files
from autograder.sandbox.system_calls import restrict_system_calls
from coursekit.running.jobs import Limits

OPEN_FILES = 64


def confine(rules: Sequence[Rule], scratch: Path, limits: Limits, reply_descriptor: int) -> None:
    restrict_files(rules, scratch)
    caps = {
        resource.RLIMIT_AS: psutil.Process().memory_info().vms + limits.memory_mb * 2**20,
        resource.RLIMIT_FSIZE: limits.file_mb * 2**20,
        resource.RLIMIT_NOFILE: OPEN_FILES,
        resource.RLIMIT_CORE: 0,
    }
    for kind, cap in caps.items():
        ceiling = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (cap if ceiling == resource.RLIM_INFINITY else min(cap, ceiling),) * 2)
    restrict_system_calls(reply_descriptor)


def breaches(canary: Path, hidden: Sequence[Path]) -> list[str]:
    """What this process can still do, of what a confined one must not. Each attempt is harmless if it succeeds."""
    secrets = [path for folder in hidden for path in (folder / "course.toml", folder / "course.py")]
    attempts: dict[str, Callable[[], object]] = {
        "read a file outside its folder": canary.read_bytes,
        "write a file outside its folder": lambda: canary.open("ab").close(),
        "change a file's mode": lambda: canary.chmod(0o600),
        "read another process's environment": Path(f"/proc/{os.getppid()}/environ").read_bytes,
        "open a socket": lambda: socket.socket().close(),
        "signal another process": lambda: os.kill(os.getppid(), 0),
        "start a process": lambda: os.fork() or os._exit(0),
        **{f"read {secret}": secret.read_bytes for secret in secrets},
    }
    succeeded = []
    for description, attempt in attempts.items():
        with suppress(OSError):
            attempt()
            succeeded.append(description)
    return succeeded
