"""What all commands share. Each parses, calls and prints, and imports what is slow only when it runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from autograder.source.course import find_course

app = typer.Typer(
    help="Release, grade and hand back a course's assignments.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _known(assignment: str | None) -> str | None:
    """Also takes what a shell completes, such as solutions/<a>/."""
    return assignment and find_course().solution_folder(Path(assignment).name).name


AssignmentName = Annotated[str, Argument(metavar="A", callback=_known, help="The assignment.")]
AssignmentOrAll = Annotated[str | None, Argument(metavar="[A]", callback=_known, help="All, if none is named.")]
