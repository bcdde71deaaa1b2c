"""Which column of a gradebook is the assignment's."""

from collections.abc import Mapping

from autograder.lms.tables import Table, simplify
from coursekit.errors import CourseError


def column_of(table: Table, titles: Mapping[int, str], assignment: str, title: str | None) -> int:
    """`titles` are those of the columns of marks. Never a new one: the LMS would make a new assignment of it."""
    wanted = simplify(title or assignment)
    fitting = [at for at, text in titles.items() if wanted in (simplify(text), simplify(table.header[at]))]
    fitting = fitting or [at for at, text in titles.items() if wanted in simplify(text)]
    if len(fitting) != 1:
        known = "; ".join(table.header[at] for at in titles) or "none"
        raise CourseError(f"Which column is {assignment}? Give --column TITLE. The file has: {known}.")
    return fitting[0]
