"""Landlock: a child may read the Python installation, and write its scratch folder."""

import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from py_landlock import AccessFs, Landlock

import coursekit
import data_scripts

SYSTEM = [
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/etc/ld.so.cache",
    "/dev/urandom",
    # TensorFlow aborts without these.
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/sys/devices/system",
]
READ = AccessFs.READ_FILE | AccessFs.READ_DIR

Rule = tuple[Path, AccessFs]


def reading_rules(hidden: Sequence[Path]) -> list[Rule]:
    # Not all of `sys.path`: an editable install puts the checkout there.
    packages = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
    installation = [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *packages]
    folders = {Path(path).resolve() for path in [*installation, *SYSTEM, *coursekit.__path__, *data_scripts.__path__]}
    return [rule for folder in folders if folder.exists() for rule in _around(folder, hidden)]


def _around(path: Path, hidden: Sequence[Path]) -> Iterator[Rule]:
    """Landlock can only allow, so a folder with something hidden inside is allowed entry by entry."""
    if path in hidden or path.is_symlink():
        return
    if any(secret.is_relative_to(path) for secret in hidden):
        yield path, AccessFs.READ_DIR  # Imports list the folder.
        for entry in path.iterdir():
            yield from _around(entry, hidden)
    else:
        yield path, READ if path.is_dir() else AccessFs.READ_FILE


def restrict_files(rules: Sequence[Rule], scratch: Path) -> None:
    # Older kernels lack some of these rights; the system call filter covers what they leave open.
    landlock = Landlock(strict=False)
    for path, access in rules:
        landlock.add_path_rule(path, access=access)
    landlock.add_path_rule("/proc/self", access=READ)
    landlock.add_path_rule("/dev/null", access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
    landlock.allow_read_write(scratch)
    landlock.apply()
