"""What the `course` command prints. Students' text is never taken for markup or for terminal codes."""

import re
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from autograder.lms.numbers import number
from autograder.results.notices import notices
from autograder.results.totals import Submission, Totals
from autograder.store.records import Change

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: object, problem: bool = False) -> None:
    Console(stderr=problem, soft_wrap=True).print(_plain(str(text)), style="yellow" if problem else None)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold", no_wrap=title != "Notes")
    for row in rows:
        table.add_row(*map(_plain, row))
    console = Console()
    (console if console.is_terminal else Console(width=140)).print(table)


def show_students(totals: Totals, students: Iterable[Submission]) -> None:
    extra = sum(item.points for item in totals.items if item.extra_credit)
    automatic = f"Automatic /{totals.maximum(written=False):g}" + (f"+{extra:g}" if extra else "")
    header = ["Student", "Name", "Status", automatic, "Days late"]
    rows = [
        [
            one.student.id[:40],
            one.student.name[:24],
            one.status,
            number(one.earned(written=False)),
            "?" if one.lateness.unknown else number(one.lateness.days or None),
            "excused" if one.student.excused else "withheld" if one.lateness.withheld else number(one.final()),
            "\n".join(one.notes),
        ]
        for one in students
    ]
    show_table([*header, f"Final /{totals.maximum():g}", "Notes"], rows)


def show_notices(totals: Totals) -> None:
    for notice in notices(totals):
        say(notice, problem=True)


def show_changes(changes: Mapping[str, Change], problem: bool = False) -> None:
    for student, change in sorted(changes.items()):
        say("\n  ".join([f"Changed for {student} ({change.cause}):", *change.details]), problem)


def _plain(text: str) -> Text:
    return Text(CONTROL.sub("?", text))
