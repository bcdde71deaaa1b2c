"""Late days and penalties over the term, worked out afresh from the course file each time."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from autograder.intake.enrolment import Student, class_of, find_student
from autograder.intake.hand_in_times import HandIn, HandInTimes
from autograder.intake.roster import Roster
from autograder.source.settings import Settings, in_zone
from autograder.store.database import Store
from coursekit.errors import CourseError


@dataclass(frozen=True)
class Lateness:
    days: int = 0
    free_days: int = 0
    percent: float = 0
    time: datetime | None = None
    unknown: bool = False  # There is a due date, but no time of handing in.
    withheld: str = ""  # Why there can be no final mark yet.
    contradicted: bool = False  # The LMS says late, and no time or extension bears that out.
    explanation: str = ""


def lateness_of_class(settings: Settings, store: Store, assignment: str) -> dict[str, Lateness]:
    """Free days are spent in the order of the due dates."""
    if assignment not in settings.due:
        return {}
    order, roster = sorted(settings.due, key=lambda name: (settings.due[name], name)), Roster(store)
    spent, unsettled = Counter[str](), dict[str, list[str]]()
    for name in order[: order.index(assignment) + 1]:
        students = class_of(store, name)
        times, extended = HandInTimes(store, name, students), _extensions(settings, roster, students, name)
        found = {}
        for student in (one for one in students.values() if one.counting):
            hand_in, due = times.hand_in(student), extended.get(student.id, settings.due[name])
            lateness = _lateness(settings, hand_in, due, spent[student.id], student.id in extended)
            open_before = unsettled.setdefault(student.id, [])
            most_spent = spent[student.id] + len(open_before) * settings.late.days_per_assignment
            if _lateness(settings, hand_in, due, most_spent, False).percent != lateness.percent:
                why = f"The free late days that are left depend on when {open_before[0]} was handed in."
                lateness = replace(lateness, withheld=why, explanation=why)
            elif lateness.withheld:
                open_before.append(name)
            found[student.id] = lateness
            spent[student.id] += lateness.free_days
    return found


def _extensions(settings: Settings, roster: Roster, students: dict[str, Student], name: str) -> dict[str, datetime]:
    extended = {}
    for student_id, due in settings.extensions.get(name, {}).items():
        try:
            extended[find_student(roster, students, student_id).id] = max(due, settings.due[name])
        except CourseError as error:
            # Without a roster, this may simply be someone who has not handed in yet.
            if roster.people:
                raise CourseError(
                    f"course.toml gives an extension to '{student_id}', who is not on the roster."
                ) from error
    return extended


def _overdue(settings: Settings, time: datetime, due: datetime) -> timedelta:
    """By the wall clock and to the minute: 23:59:40 meets a deadline of 23:59, and a change of clocks costs no day."""
    return in_zone(time, settings.time_zone).replace(second=0, microsecond=0) - due


def _without_a_time(settings: Settings, hand_in: HandIn, due: datetime) -> Lateness:
    if hand_in.on_time:
        return Lateness(explanation="On time.")
    why = hand_in.doubt
    if not why and hand_in.said_late:
        why = "The LMS says late, and the time of handing in is unknown."
    if not why and any(_overdue(settings, time, due) > timedelta(0) for time in hand_in.not_before):
        why = "An earlier hand-in was late, and the time of this one is unknown."
    return Lateness(unknown=True, withheld=why, explanation=why or "The time of handing in is unknown: no penalty.")


def _lateness(settings: Settings, hand_in: HandIn, due: datetime, spent: int, is_extended: bool) -> Lateness:
    if (time := hand_in.time) is None:
        return _without_a_time(settings, hand_in, due)
    rule, over = settings.late, _overdue(settings, time, due)
    days = max(0, math.ceil((over - timedelta(minutes=rule.grace_minutes)) / timedelta(days=1)))
    free = max(0, min(days, rule.days_per_assignment, rule.days_per_term - spent))
    percent = min(100, (days - free) * rule.percent_per_day)
    text = f"Handed in {settings.show_time(time)}; due {settings.show_time(due)}. "
    if days:
        text += f"Late by {days} day{'s' * (days > 1)}: {free} free"
        text += (
            f", and {days - free} at {rule.percent_per_day:g}% each, which takes {percent:g}%. " if percent else ". "
        )
    else:
        text += "On time. "
    text += f"Free late days left: {rule.days_per_term - spent - free} of {rule.days_per_term}."
    contradicted = hand_in.said_late and not is_extended and over <= timedelta(0)
    return Lateness(days, free, percent, time, contradicted=contradicted, explanation=text)
