"""`course scores`: take in what was marked on Gradescope."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from autograder.intake.enrolment import class_of, find_individual
from autograder.intake.outside_scores import recorded_scores
from autograder.intake.roster import Roster
from autograder.lms.gradescope import read_scores
from autograder.lms.numbers import number, read_number
from autograder.store.database import Store
from autograder.store.outline import load_outline
from autograder.store.records import NAMED, WRITTEN, Item, Sender
from autograder.store.term import Part, Score, Scores
from coursekit.errors import CourseError

PARTS: dict[Part, str] = {"all": "the whole assignment", "code": "the code", "written": "the written answers"}


def items_of_part(items: Sequence[Item], part: Part) -> list[Item]:
    return [item for item in items if part == "all" or (item.kind == WRITTEN) == (part == "written")]


def points_of_part(items: Sequence[Item], part: Part, with_extra: bool = False) -> float:
    return sum(item.points for item in items_of_part(items, part) if with_extra or not item.extra_credit)


def import_scores(store: Store, assignment: str, path: Path, part: Part | None, column: str | None) -> list[Score]:
    items, scores = load_outline(store, assignment).items, read_scores(path, assignment, column)
    if not scores:
        raise CourseError(f"{path} lists no students.")
    maximums = {one.out_of for one in scores if one.points is not None}
    if 0 in maximums or len(maximums) > 1:
        raise CourseError(f"{path}: Max Points must be one number above 0, and is: {', '.join(map(number, maximums))}.")
    out_of = max(one.out_of for one in scores)
    if scores[0].part == "all":
        part = part or _part_worth(items, out_of, assignment)
        if part != "all" and any(
            one.score.part == "all" and not one.by_hand for one in recorded_scores(store, assignment)
        ):
            raise CourseError(f"There are scores for all of {assignment}. `course scores {assignment} --undo` first.")
    else:
        part = "code"
    if not points_of_part(items, part):
        raise CourseError(f"{assignment} gives no points for {PARTS[part]}.")
    # Gradescope's maximum may have the extra credit in it, which is no reason to scale.
    out_of = points_of_part(items, part) if out_of == points_of_part(items, part, with_extra=True) else out_of
    scores = [replace(one, part=part, out_of=out_of) for one in scores]
    store.term.scores.add(assignment, "", Scores(scores))
    return scores


def _part_worth(items: Sequence[Item], out_of: float, assignment: str) -> Part:
    parts = list(PARTS) if points_of_part(items, "written") else list(PARTS)[:1]
    fitting = [one for one in parts if out_of in (points_of_part(items, one), points_of_part(items, one, True))]
    if len(fitting) != 1:
        known = ", ".join(f"{points_of_part(items, part):g} for {words}" for part, words in PARTS.items())
        raise CourseError(
            f"These scores are out of {out_of:g}, and {assignment} gives {known}. Say which they are, with "
            "--part all, code or written. They are then scaled."
        )
    return fitting[0]


def set_score(store: Store, assignment: str, student_id: str, text: str, part: Part | None) -> Score:
    """In the assignment's own points."""
    items = load_outline(store, assignment).items
    student = find_individual(Roster(store), class_of(store, assignment), student_id)
    if part is None:
        raise CourseError("Say what these points are for, with --part all, code or written.")
    if part != "all" and "all" in student.scores:
        raise CourseError(f"{student.id} has a score for all of {assignment}. Give that, with --part all.")
    if (points := read_number(text)) is None or points > (most := points_of_part(items, part, with_extra=True)):
        raise CourseError(f"'{text}' is not a number from 0 to {points_of_part(items, part, with_extra=True):g}.")
    if not most:
        raise CourseError(f"{assignment} gives no points for {PARTS[part]}.")
    score = Score(Sender(NAMED, student.id), part, points_of_part(items, part), points)
    store.term.scores.add(assignment, "", Scores([score], by_hand=True))
    return score
