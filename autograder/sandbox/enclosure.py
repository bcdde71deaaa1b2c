"""What a confined child is kept from, and the ways in which that may be done."""

from pathlib import Path

from msgspec import Struct

from autograder.source.course import SETTINGS_FILE

RELEASED_CELLS = "released cells.json"  # In the fork server's folder.


class Enclosure(Struct, frozen=True):
    hidden: str  # The folder that holds the keys.
    # The probe tries these. They must exist, or it would prove nothing.
    unreadable: tuple[str, ...] = ()
    unwritable: tuple[str, ...] = ()
    # For a grader that is root on a machine of its own. There a file's mode can do Landlock's work.
    user: str = ""


def around_course(root: Path) -> Enclosure:
    return Enclosure(str(root.resolve()), unreadable=(str(root.resolve() / SETTINGS_FILE),))
