"""What a page is told of an answer, a rubric and a question."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from msgspec import to_builtins
from msgspec.structs import asdict

from autograder.desk.answers import Answer, Answers
from autograder.desk.evidence import evidence_for
from autograder.desk.prose import prose_html
from autograder.desk.saving import Given, Save, as_given, standing_mark
from autograder.grading.marking_copy import BESIDE, is_added, read_marking_copy
from autograder.grading.marks import points_by_rubric
from autograder.source.cells import grade_id
from autograder.source.settings import in_zone
from autograder.store.records import Comment, GivenMark, Item
from autograder.store.rubrics import rubric_of

NOTHING_TO_ADD = "To be marked by hand."


@dataclass(frozen=True)
class Step:
    """One change in an answer's history."""

    who: str
    when: str
    is_of_this_answer: bool
    mark: Given | None = None
    comment: str = ""
    words: str = "comment"


def name_of(answer: Answer) -> str:
    return f"{answer.student.name} ({answer.student.id})" if answer.student.name else answer.student.id


def mark_view(answers: Answers, answer: Answer) -> dict[str, Any]:
    mark = answer.mark
    note = mark.message if not answer.marker and mark.message != NOTHING_TO_ADD else ""
    if mark.given and mark.given.reason:
        note = f"Two copies disagree: {mark.given.reason}." if mark.given.in_doubt else f"Reason: {mark.given.reason}"
    return {
        "key": answer.key,
        "version": answer.version,
        "mark": standing_mark(answer),
        "comment": mark.comment,
        "score": mark.score,
        "automatic": mark.entry.automatic,
        "marker": answer.marker,
        "note": note,
        "history": history_of(answers, answer),
    }


def undoing(answer: Answer) -> dict[str, Any]:
    """The save that brings back how it stands now."""
    return to_builtins(Save(answer.key, answer.version, standing_mark(answer), answer.mark.comment))


def history_of(answers: Answers, answer: Answer) -> list[Step]:
    """The latest first."""
    steps: dict[tuple[datetime, str], Step] = {}
    for said, is_same in answer.history:
        when = f"{in_zone(said.when, answers.course.settings.time_zone):%d %b %H:%M}"
        step = steps.get((said.when, said.who), Step(said.who, when, is_same))
        if isinstance(said, Comment):
            steps[said.when, said.who] = replace(step, comment=said.text)
        else:
            item = answer.mark.item
            steps[said.when, said.who] = replace(step, mark=as_given(said, item), words=_in_words(answers, said, item))
    return [steps[moment] for moment in sorted(steps, reverse=True)]


def _in_words(answers: Answers, said: GivenMark, item: Item) -> str:
    if said.points is None:
        return "in doubt" if said.in_doubt else "excused" if said.excused else "no mark"
    given = as_given(said, item)
    if not given.ticked:
        return f"{given.adjustment:g}"
    rubric = rubric_of(answers.store, answers.assignment, item, given.ticked)
    numbers = " ".join(f"#{number}" for number, one in enumerate(rubric, 1) if one.id in given.ticked)
    return f"{points_by_rubric(rubric, given.ticked, given.adjustment, item):g} ({numbers})"


def question_view(answers: Answers, question: Item) -> dict[str, Any]:
    everyone = answers.to(question.name).values()
    used = Counter(
        name for answer in everyone if answer.marker and answer.mark.given for name in answer.mark.given.ticked
    )
    edits = Counter(edit.id for edit in answers.store.rubrics.about(answers.assignment, question.name))
    rubric = [
        asdict(one) | {"version": edits[one.id], "used": used[one.id], "html": str(prose_html(one.for_marker))}
        for one in rubric_of(answers.store, answers.assignment, question, used)
    ]
    left = sum(answer.mark.waits for answer in everyone)
    return {"points": question.points, "rubric": rubric, "total": len(everyone), "left": left}


def reading_of(answers: Answers, answer: Answer) -> dict[str, Any]:
    """The answer's cell, the student's other words that may belong to it, and their plots."""
    item = answer.mark.item
    cells = read_marking_copy(answers.store.files, answers.assignment, answer.student.counting)
    is_empty = answer.mark.finding.answer in ("", "none")
    beside = [item.name, *[""] * is_empty]
    others = [
        cell
        for cell in cells
        if is_added(cell) and cell.cell_type == "markdown" and cell.metadata.get(BESIDE, "") in beside
    ]
    evidence = evidence_for(item.name, f"{item.prompt} {answers.model_answers.get(item.name, '')}", cells)
    own = next((cell for cell in cells if grade_id(cell) == item.name and not is_empty), None)
    return {"cell": own, "others": others, "evidence": evidence}
