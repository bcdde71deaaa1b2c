"""Confine the calling process. Linux only."""

import ctypes
import os
import pwd
import resource
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from autograder.sandbox.filesystem import Rule, restrict_files
from autograder.sandbox.system_calls import restrict_system_calls
from coursekit.running.limits import Limits

OPEN_FILES = 64
PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Way:
    """seccomp and the limits, with one or both of the guards of files."""

    rules: Sequence[Rule] | None  # For Landlock.
    user: str

    def __str__(self) -> str:
        guards = ["Landlock"] * (self.rules is not None) + [f"the user {self.user}"] * bool(self.user)
        return " and ".join(guards)


def ways_to_confine(rules: Sequence[Rule], user: str) -> list[Way]:
    """The strictest first."""
    return [Way(rules, user), Way(None, user), Way(rules, "")] if user else [Way(rules, "")]


def confine(way: Way, scratch: Path, limits: Limits, reply_descriptor: int) -> None:
    account = pwd.getpwnam(way.user) if way.user else None
    if way.rules is not None:
        restrict_files(way.rules, scratch)
    if account:
        _become(account, scratch)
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


def _become(account: pwd.struct_passwd, scratch: Path) -> None:
    for path in [scratch, *scratch.rglob("*")]:
        os.lchown(path, account.pw_uid, account.pw_gid)
    os.setgroups([])
    os.setresgid(*[account.pw_gid] * 3)
    os.setresuid(*[account.pw_uid] * 3)
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)  # A change of user clears it.
