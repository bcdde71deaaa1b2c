"""A written question's model answer and rubric, as its answer cell states them."""

import re
from dataclasses import dataclass

ITEM = re.compile(r"(?im)^[-*+] +\**([-+−]?\d*[.,]?\d+) points?\**:\**[ \t]*")
FOR_THE_STUDENT = re.compile(r"(?i)[*_]*for the students?[*_]*:[*_]*\s*")
FOR_STAFF = re.compile(r"(?im)(?:^[#*_> -]*|[*_]*\b)(?:rubric|(?:begin )?mark(?:ing)? scheme)[*_ ]*(?:[:.(]|=*$)")
HEADING = re.compile(r"(?im)^[#*_ ]*rubric[*_:. ]*\s*\Z")


@dataclass(frozen=True)
class RubricItem:
    points: float
    for_marker: str
    for_student: str


@dataclass(frozen=True)
class Rubric:
    """Without items it is prose: all of it is in `model_answer`, and any score may be given."""

    model_answer: str  # For staff alone.
    items: list[RubricItem]


def without_rubric(cell: str) -> str:
    """The model answer alone, whether the rubric below it is items or prose."""
    return ITEM.split(FOR_STAFF.split(cell)[0])[0].strip().rstrip("=").strip()


def read_rubric(cell: str) -> Rubric:
    if not FOR_THE_STUDENT.search(cell) or not ITEM.search(cell):
        return Rubric(cell, [])
    above, *parts = ITEM.split(cell)
    items, for_staff = [], [HEADING.sub("", above).strip()]
    for points, text in zip(parts[::2], parts[1::2], strict=True):
        # A paragraph below an item is a note for the staff, and must not join the student's words.
        own, *notes = re.split(r"\n\s*\n(?=\S)|\n(?=[-*+] )", text, maxsplit=1)
        for_marker, for_student, *_ = [" ".join(words.split()) for words in FOR_THE_STUDENT.split(own)] + [""]
        items.append(RubricItem(float(points.replace(",", ".").replace("−", "-")), for_marker, for_student))
        for_staff += [note.strip() for note in notes]
    return Rubric("\n\n".join(filter(None, for_staff)), items)
