"""Outside an LMS, a file's name is its sender's id, unless a folder around it is plainly the student's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from autograder.lms.file_names import copy_number, stem
from autograder.store.records import NAMED, Sender

# What Jupyter, Colab and file managers add to the name of a copy.
COPY = re.compile(r"^copy of |[-_ ]+copy ?\d*$|[-_ ]checkpoint$")


def named_senders(paths: Sequence[PurePosixPath], assignment: str) -> dict[PurePosixPath, Sender]:
    folders = {path: _own_folder(path, assignment) for path in paths}
    plain = {path for path in paths if COPY.sub("", stem(path.name).lower()) == assignment.lower()}
    crowd = Counter(folders[path] for path in paths if path not in plain)
    namesakes = Counter(stem(path.name) for path in paths if crowd[folders[path]] == 1)
    senders = {}
    for path, folder in folders.items():
        name = stem(path.name)
        says_nothing = assignment.lower() in name.lower() or namesakes[name] > 1
        by_folder = folder.name and (path in plain or (says_nothing and crowd[folder] == 1))
        name = folder.name if by_folder else assignment if path in plain else name
        senders[path] = Sender(NAMED, clean_id(name), upload=copy_number(path.name))
    return senders


def clean_id(text: str) -> str:
    """macOS spells accents in file names differently from everyone else."""
    return unicodedata.normalize("NFC", text.encode("utf-8", "replace").decode().strip())


def _own_folder(path: PurePosixPath, assignment: str) -> PurePosixPath:
    return next(folder for folder in path.parents if folder.name.lower() != assignment.lower())
