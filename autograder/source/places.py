"""Where in an author's files something stands, for a message about it."""

from pathlib import Path

from coursekit.errors import CourseError
from coursekit.notebook.editions import in_edition


def slip_at(path: Path, edition: str, text: str, problem: str) -> CourseError:
    """At the first line of that edition that has the text. In it, " stands for either quotation mark."""
    lines = in_edition(path.read_text(encoding="utf-8-sig"), edition, keep_line_numbers=True).split("\n")
    wanted = text.strip().replace("'", '"')
    return slip_on(path, next((at for at, line in enumerate(lines, 1) if wanted in line.replace("'", '"')), 0), problem)


def slip_on(path: Path, line: int | None, problem: str) -> CourseError:
    return CourseError(f"solutions/{path.parent.name}/{path.name}{f', line {line}' if line else ''}: {problem}")
