"""Imitates the grader's sandbox on a student's machine, so that the hand-in can warn. It protects nothing."""

import builtins
import os
import sys
from collections.abc import Collection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NoReturn

from coursekit.loading.loader import MODULE_NAME
from coursekit.running.jobs import OWN_FOLDER

STARTS_A_PROCESS = {"os.fork", "os.forkpty", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "subprocess.Popen"}
USES_THE_NETWORK = {"socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"}
TOUCHES_A_FILE = {"open", "os.remove", "os.rename", "os.rmdir", "os.truncate", "shutil.rmtree"}
SYSTEM_FOLDERS = ["/usr", "/lib", "/lib64", "/proc", "/sys", "/dev", "/System", "/Library"]


def follow_the_graders_rules(packages: Collection[str], scratch: Path) -> None:
    installation = [sys.prefix, sys.base_prefix, *(path for path in sys.path if path.endswith("-packages"))]
    readable = [Path(folder).resolve() for folder in [str(scratch), *installation, *SYSTEM_FOLDERS]]
    plain_import = builtins.__import__

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event in STARTS_A_PROCESS:
            _refuse_process()
        if event in USES_THE_NETWORK:
            raise PermissionError("In grading there is no network")
        if (
            event in TOUCHES_A_FILE
            and isinstance(arguments[0], str | os.PathLike)
            and ".py" not in Path(arguments[0]).name
        ):
            path = Path(arguments[0]).resolve()
            if not any(path.is_relative_to(folder) for folder in readable):
                raise PermissionError(f"In grading there is no {arguments[0]}")

    def limited_import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        package, asker = name.partition(".")[0], globals or {}
        by_student = asker.get("__name__") == MODULE_NAME or OWN_FOLDER in str(asker.get("__file__"))
        # C code that an answer calls imports in its name, and asks for no names with an empty list.
        if by_student and not level and fromlist != [] and package not in {*packages, *sys.stdlib_module_names}:
            raise ModuleNotFoundError(f"The grader may not have the package '{package}'")
        return plain_import(name, globals, locals, fromlist, level)

    builtins.__import__ = limited_import
    BaseProcess.start = _refuse_process  # type: ignore[method-assign, assignment]
    sys.addaudithook(watch)


def _refuse_process(*_: object) -> NoReturn:
    raise PermissionError("In grading an answer cannot start a process, as a DataLoader with `num_workers` does")
