"""What the TA named on the command line, as one upload per file that a student handed in."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePosixPath

from autograder.intake.archives import File, list_zip, open_zip, read_file, without_litter
from autograder.intake.named_senders import clean_id, named_senders
from autograder.lms import brightspace, github, gradescope
from autograder.lms.interface import Sent
from autograder.lms.systems import lms_sender, read_download
from autograder.lms.times import Unreadable
from autograder.source.course import Course
from autograder.store.records import NAMED, Sender
from coursekit.errors import CourseError

WORK = (".zip", ".ipynb")
COMPANIONS = (".npz", ".py")
OTHER_ARCHIVES = (".rar", ".7z", ".gz", ".tgz", ".tar")
# As Canvas, Moodle, Blackboard, Gradescope and Brightspace name their downloads.
BULK_NAME = re.compile(
    r"submissions.*|.+-.+-\d+( ?\(\d+\))?|gradebook_.+|assignment_\d+_export.*|.+ Download .*20\d\d.*"
)
NBGRADER_FOLDER = "submitted"


@dataclass(frozen=True)
class Upload:
    sender: Sender
    origin: str
    files: list[File]  # One zip; or loose files, among them the notebook and the weights.
    time: datetime | None = None
    unreadable_time: bool = False
    team: list[Sender] = field(default_factory=list)


def find_uploads(course: Course, assignment: str, paths: Sequence[Path], skipped: list[str]) -> Iterator[Upload]:
    """Files that are nobody's work are added to `skipped`."""
    if absent := [path for path in paths if not path.exists()]:
        raise CourseError(f"There is no {absent[0]}.")
    for path in (path.resolve() if path.is_dir() else path.absolute() for path in paths):
        if path.is_dir() and _is_nbgrader_folder(path, course):
            yield from nbgrader_uploads(path, assignment)
        elif path.is_dir() and (repositories := _repositories(path)):
            yield from _repository_uploads(repositories, assignment)
            skipped += [str(one) for one in path.iterdir() if one.suffix in WORK and path not in repositories]
        elif path.is_dir() and not lms_sender(PurePosixPath(path.name)):
            yield from _sort_files(_list_folder(path), path, assignment, skipped)
        elif path.is_dir():
            yield from _sort_files(_list_folder(path, path.parent), path.parent, assignment, skipped)
        # Among many zips, one that holds others' work is more likely a student's than the LMS's.
        elif (len(paths) == 1 or BULK_NAME.fullmatch(path.stem)) and (files := _bulk_files(path)):
            yield from _sort_files(files, path, assignment, skipped)
        else:
            around = path.parent.name if lms_sender(PurePosixPath(path.parent.name)) else ""
            file = File(PurePosixPath(around, path.name), partial(read_file, path.resolve()))
            yield from _sort_files([file], path.parents[bool(around)], assignment, skipped)


def nbgrader_uploads(submitted: Path, assignment: str, students: str = "*") -> Iterator[Upload]:
    for folder in sorted(submitted.glob(f"{students}/{assignment}/")):
        for files in _hand_ins_in(folder):
            yield Upload(Sender(NAMED, clean_id(folder.parent.name)), str(folder), files, *_collected_at(folder))


def _repositories(folder: Path) -> list[Path]:
    """The students' clones in this folder, or the folder itself if it is one of GitHub Classroom's."""
    if folder.parent.name.endswith(github.CLONES) and (folder / ".git").exists():
        return [folder]
    inside = sorted(path for path in folder.glob("[!.]*/") if path.is_dir() and not path.is_symlink())
    slug = folder.name.removesuffix(github.CLONES)
    # Copying often leaves .git behind.
    by_name = slug != folder.name and all(path.name.startswith(f"{slug}-") for path in inside)
    cloned = [path for path in inside if (path / ".git").exists()]
    is_download = any(lms_sender(PurePosixPath(path.name)) for path in inside)
    if len(cloned) == 1 and (any(path.suffix in WORK for path in folder.iterdir()) or not any(folder.rglob("*.ipynb"))):
        cloned = []  # More likely a TA's own, with the class's zips in it or beside it.
    return inside if (by_name or 2 * len(cloned) > len(inside)) and not is_download else []


def _repository_uploads(repositories: list[Path], assignment: str) -> Iterator[Upload]:
    """As they are checked out. Git is never run, and the time of a commit is the student's own to set."""
    names = [clean_id(path.name) for path in repositories]
    senders = github.senders_of(repositories[0].parent.name, names, assignment)
    for path, name in zip(repositories, names, strict=True):
        for files in _hand_ins_in(path):
            yield Upload(senders[name], str(path), files)


def _hand_ins_in(folder: Path) -> list[list[File]]:
    """Of a folder that is one student's."""
    files = _list_folder(folder)
    zips = [file for file in files if file.suffix == ".zip"]
    return [[file] for file in zips] if zips and not any(file.suffix == ".ipynb" for file in files) else [files]


def _is_nbgrader_folder(folder: Path, course: Course) -> bool:
    return folder.name == NBGRADER_FOLDER and any(any(folder.glob(f"*/{name}/")) for name in course.assignments)


def _collected_at(folder: Path) -> tuple[datetime | None, bool]:
    """The time, and whether there is one that cannot be read."""
    if not (path := folder / "timestamp.txt").exists():
        return None, False
    from nbgrader.utils import parse_utc  # Slow to import.

    with suppress(OSError, ValueError, OverflowError):
        return parse_utc(path.read_text(encoding="utf-8-sig").strip()).replace(tzinfo=UTC), False
    return None, True


def _list_folder(folder: Path, base: Path | None = None) -> list[File]:
    paths = {PurePosixPath(path.relative_to(base or folder).as_posix()): path for path in folder.rglob("*")}
    names = sorted(name for name in without_litter(paths) if not paths[name].is_dir())
    return [File(name, partial(read_file, paths[name])) for name in names]


def _bulk_files(path: Path) -> list[File]:
    if path.suffix.lower() != ".zip" or lms_sender(PurePosixPath(path.name)):
        return []
    try:
        files = list_zip(open_zip(path))  # It stays open for as long as any of them is held.
    except CourseError:
        return []
    zips = [file for file in files if file.suffix == ".zip"]
    sent = read_download({file.path: file.read for file in files})
    own_notebook = any(file.suffix == ".ipynb" and file.path not in sent for file in files)
    return files if not own_notebook and (len(zips) > 1 or sent) else []


def _sort_files(files: list[File], origin: Path, assignment: str, skipped: list[str]) -> Iterator[Upload]:
    sent = read_download({file.path: file.read for file in files})
    senders = {path: one.sender for path, one in sent.items()}
    unnamed = [file.path for file in files if file.path not in senders and file.suffix in WORK + OTHER_ARCHIVES]
    senders |= named_senders(unnamed, assignment)
    by_sender = defaultdict(list)
    for file in files:
        if file.path in senders:
            by_sender[senders[file.path].identity].append(file)
    # Loose weights and modules are a notebook's only if no other student's work lies in that folder.
    neighbours = defaultdict(set)
    for path, sender in senders.items():
        neighbours[path.parent].add(sender.identity)
    for file in (file for file in files if file.path not in senders):
        if file.suffix in COMPANIONS and len(owners := neighbours[file.path.parent]) == 1:
            by_sender[min(owners)].append(file)
        elif not sent or file.path.name not in (brightspace.INDEX, gradescope.METADATA):
            skipped.append(str(origin / file.path))
    for own in by_sender.values():
        for time, work, companions in _hand_ins(own, senders, sent):
            known = time if isinstance(time, datetime) else None
            path = work[0].path
            team = sent[path].team if path in sent else []
            yield Upload(
                senders[path], str(origin / path), [*work, *companions], known, isinstance(time, Unreadable), team
            )


def _hand_ins(
    own: list[File], senders: dict[PurePosixPath, Sender], sent: dict[PurePosixPath, Sent]
) -> Iterator[tuple[datetime | Unreadable | None, list[File], list[File]]]:
    """One sender's. Where an LMS keeps each hand-in apart, weights and a notebook may come at different times."""
    by_time = defaultdict(list)
    for file in own:
        by_time[sent[file.path].time if file.path in sent else None].append(file)
    notebooks, companions = list[File](), list[File]()
    for time in sorted(by_time, key=lambda time: time if isinstance(time, datetime) else datetime.min):
        files = by_time[time]
        new = [file for file in files if file.suffix in COMPANIONS]
        companions = new + [file for file in companions if file.suffix not in {one.suffix for one in new}]
        zips = [[file] for file in files if file.suffix == ".zip"]
        # Loose notebooks that came together are one hand-in, as they would be in a zip.
        loose = sorted((file for file in files if file.suffix == ".ipynb"), key=lambda one: -senders[one.path].upload)
        notebooks = loose or ([] if zips else notebooks)
        for work in [*zips, *([notebooks] if loose or (new and notebooks) else [])] or [files[:1]]:
            yield time, work, companions
