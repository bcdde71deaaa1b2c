"""What a TA should know before marks go out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from autograder.grading.handouts import HANDOUT_IN_DOUBT
from autograder.grading.marks import Mark
from autograder.results.totals import FAILED, NOT_RUN, REFUSED, UNMATCHED, Submission, Totals
from autograder.store.records import CANVAS, WRITTEN

MOST_NAMED = 12


def notices(totals: Totals) -> list[str]:
    totals = replace(totals, submissions=[one for one in totals.submissions if not one.student.excused])
    return [*_about_files(totals), *_about_marks(totals), *_about_outside_scores(totals), *_about_times(totals)]


def some(submissions: Iterable[Submission], most: int | None = MOST_NAMED) -> str:
    ids = [submission.student.id for submission in submissions]
    return ", ".join(ids[:most]) + (f" and {len(ids) - most} more" if most and len(ids) > most else "")


def _about_files(totals: Totals) -> Iterator[str]:
    name, everyone = totals.assignment, totals.submissions
    yield from (
        f"{one.student.id}: {one.status}. {one.notes[0]}" for one in everyone if one.status in (REFUSED, FAILED)
    )
    if earlier := [one for one in everyone if one.student.counting and one.student.attempts[-1].refusal]:
        yield f"The latest upload was refused, so an earlier one counts: {some(earlier, None)}."
    if totals.out_of_date:
        yield f"The assignment has changed since it was graded. Run `course grade {name}`."
    if waiting := [one for one in everyone if one.status == NOT_RUN]:
        yield f"Not run yet (`course grade {name}`): {some(waiting)}."
    if unmatched := [one for one in everyone if one.status == UNMATCHED]:
        senders = ", ".join(f"{one.student.id} {one.student.name}".strip() for one in unmatched)
        advice = f"Use `course match {name} SENDER STUDENT`, or for a team `course teams {name} FILE`."
        yield f"Not on the roster: {senders}. {advice}"
    if rivals := [one for one in totals.hand_ins() if _has_rival_attempts(one)]:
        yield (
            "Several members of a team handed in, and nothing tells who was last. See which counts in `course status`, "
            f"and `course discard` it if it is the wrong one: {', '.join(one.student.team for one in rivals)}."
        )


def _has_rival_attempts(one: Submission) -> bool:
    last = one.student.counting
    if not one.student.team or not last or last.time or last.sender.system == CANVAS:
        return False
    return any(
        other.batch == last.batch and other.sender.identity != last.sender.identity and other.files != last.files
        for other in one.student.attempts
    )


def _about_outside_scores(totals: Totals) -> Iterator[str]:
    name = totals.assignment
    if waiting := [one for one in totals.submissions if None in one.outside.values()]:
        lines = "".join(f"\n  {one.student.id}: {' '.join(one.notes)}" for one in waiting[:MOST_NAMED])
        yield f"No final mark for {len(waiting)} until Gradescope's is settled. Then import its scores again:{lines}"
    if partly := [one for one in totals.submissions if one.outside and not one.result and one.unmarked]:
        yield (
            f"Gradescope's scores cover only a part of {name} for: {some(partly)}. Import or grade the rest, or give "
            f"it: `course scores {name} STUDENT POINTS --part code|written`."
        )


def _about_marks(totals: Totals) -> Iterator[str]:
    graded = [one for one in totals.hand_ins() if one.result and one.status != FAILED]
    undecided = [
        f"\n  {one.student.id} {mark.item.name}: {_cause(mark)}"
        for one in graded
        for mark in one.marks
        if mark.waits and (mark.item.kind != WRITTEN or mark.message == HANDOUT_IN_DOUBT)
    ]
    if undecided:
        name = totals.assignment
        yield (
            f"These marks need a person: `course override {name} STUDENT ITEM POINTS|auto|excused`. "
            f"If you install a package that is named here, `course grade {name} --force` tries again."
            + "".join(undecided)
        )
    if unmarked := [one for one in graded if any(mark.waits and mark.item.kind == WRITTEN for mark in one.marks)]:
        yield f"No final mark until the written answers are marked (`course mark`): {some(unmarked)}."


def _cause(mark: Mark) -> str:
    return ((mark.finding.credit is None and mark.finding.detail) or mark.message).partition("\n")[0]


def _about_times(totals: Totals) -> Iterator[str]:
    name, everyone = totals.assignment, totals.submissions
    reasons: dict[str, list[Submission]] = {}
    for one in (one for one in everyone if one.lateness.withheld):
        reasons.setdefault(one.lateness.withheld, []).append(one)
    for why, students in reasons.items():
        yield f"Withheld: {some(students, None)}. {why}"
    if any(one.lateness.withheld and one.lateness.unknown for one in everyone):
        yield (
            f"Give their times with `course times {name} FILE` (Moodle's latest worksheet, id,time, or the "
            f"address of the assignment in Canvas), or settle them all: "
            f'`course times {name} --withheld "2027-02-06 09:30"`, or `--withheld on-time`.'
        )
    if contradicted := [one for one in everyone if one.lateness.contradicted]:
        yield f"The LMS says late, but the time that was given is not: {some(contradicted, None)}."
    if not totals.has_due_date and (
        late := [one for one in everyone if (at := one.student.counting) and at.sender.late]
    ):
        yield f"The LMS says late, but course.toml has no due date for {name}: {some(late)}."
    if unknown := [one for one in everyone if one.lateness.unknown and not one.lateness.withheld]:
        yield f"The time of handing in is unknown, and counts as on time (`course times`): {some(unknown)}."
