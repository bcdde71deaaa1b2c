"""Reading zips from strangers. Nothing is ever unpacked to disk by a name that a zip gives."""

import io
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from coursekit.errors import CourseError

MOST_BYTES = 500 * 2**20  # Of one student's file, packed or unpacked.
MOST_ENTRIES = 20_000
MOST_WITH_LITTER = 200_000  # A virtual environment with both frameworks has about 50,000.
DEEPEST_ZIP = 2
LITTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini", "site-packages", "dist-packages", "node_modules"}
ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError)


@dataclass(frozen=True)
class File:
    path: PurePosixPath  # Within what the TA named.
    read: Callable[[], bytes]

    @property
    def suffix(self) -> str:
        # Browsers and mail programs add these to a notebook's name.
        return ".ipynb" if re.search(r"\.ipynb\.(json|txt)$", self.path.name, re.I) else self.path.suffix.lower()


def without_litter(paths: Collection[PurePosixPath]) -> set[PurePosixPath]:
    """Leaves out hidden files, caches and Python environments."""
    environments = {
        path.parts[:depth]
        for path in paths
        for depth, part in enumerate(path.parts)
        if depth and part in ENVIRONMENT_MARKS
    }
    # An environment may have been made in the very folder of the work.
    environments -= {path.parts[:-1] for path in paths if path.suffix == ".ipynb"}
    return {
        path
        for path in paths
        if not any(
            part in LITTER or (part.startswith(".") and part != "..") or path.parts[:depth] in environments
            for depth, part in enumerate(path.parts)
        )
    }


def read_file(path: Path) -> bytes:
    try:
        if path.is_symlink() or not path.is_file():
            raise CourseError("It is a link or a device, not a file.")
        if path.stat().st_size > MOST_BYTES:
            raise CourseError(f"It is larger than {MOST_BYTES // 2**20} MB.")
        return path.read_bytes()
    except OSError as error:
        raise CourseError(f"It cannot be read: {error.strerror}.") from error


class _Download(zipfile.ZipFile):
    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process reads its members from the disk itself."""
        return _opened_once, (self.filename,)


@lru_cache(maxsize=1)
def _opened_once(path: str) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def open_zip(source: Path | bytes) -> zipfile.ZipFile:
    if isinstance(source, bytes) and source.count(b"PK\x01\x02") > MOST_WITH_LITTER:  # Before listing them all.
        raise CourseError(f"The zip holds more than {MOST_ENTRIES:,} files.")
    try:
        return zipfile.ZipFile(io.BytesIO(source)) if isinstance(source, bytes) else _Download(source)
    except ZIP_ERRORS as error:
        raise CourseError("It is not a readable zip: it may be empty, cut off or another kind of archive.") from error


def list_zip(archive: zipfile.ZipFile) -> list[File]:
    return [File(_path(info), partial(_read_member, archive, info)) for info in _entries(archive)]


def _entries(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Links are never followed, and so are left out."""
    entries = [info for info in archive.infolist() if not info.is_dir() and not stat.S_ISLNK(info.external_attr >> 16)]
    wanted = without_litter([_path(info) for info in entries])
    return [info for info in entries if _path(info) in wanted]


def student_files(data: bytes, depth: int = 1) -> list[File]:
    """The files in one student's zip, and in a zip inside it."""
    archive = open_zip(data)
    entries = _entries(archive)
    if len(entries) > MOST_ENTRIES:
        raise CourseError(f"The zip holds more than {MOST_ENTRIES:,} files.")
    if sum(info.file_size for info in entries) > MOST_BYTES:
        raise CourseError(f"The zip unpacks to more than {MOST_BYTES // 2**20} MB.")
    for info in entries:
        _refuse_unsafe(info)
    files = list_zip(archive)
    inner = [file for file in files if file.suffix == ".zip"]
    if any(file.suffix == ".ipynb" for file in files) or not inner:
        return files
    if depth >= DEEPEST_ZIP:
        raise CourseError(f"Zips are nested more than {DEEPEST_ZIP} deep.")
    if len(inner) > 1:
        raise CourseError("It holds several zips. If it is a bulk download, give it to `course grade` by itself.")
    return student_files(inner[0].read(), depth + 1)


def _path(info: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(info.filename.replace("\\", "/"))  # Some Windows tools write backslashes.


def _refuse_unsafe(info: zipfile.ZipInfo) -> None:
    path, name = _path(info), info.filename[:80]
    if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:", info.filename):
        raise CourseError(f"The zip holds a path that climbs out of its folder: {name!r}.")


def _read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    _refuse_unsafe(info)
    if info.file_size > MOST_BYTES:
        raise CourseError(f"It unpacks to more than {MOST_BYTES // 2**20} MB.")
    if info.flag_bits & 1:
        raise CourseError("The zip has a password.")
    # Python bounds what these two unpack to; it does not for bzip2 and LZMA.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise CourseError("The zip uses a rare kind of compression. Ask for one made by prepare_submission.sh.")
    try:
        with archive.open(info) as member:
            return member.read(info.file_size + 1)
    except ZIP_ERRORS as error:
        raise CourseError(f"The zip is damaged at {info.filename[:80]!r}.") from error
