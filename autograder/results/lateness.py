"""Late days and penalties over the term, worked out afresh from the course file each time."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import TypeVar

from autograder.intake.enrolment import class_of
from autograder.intake.hand_in_times import HandIn, HandInTimes
from autograder.intake.roster import Roster
from autograder.source.settings import Settings, in_zone
from autograder.store.database import Store
from coursekit.errors import CourseError

Given = TypeVar("Given")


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


@dataclass
class LateDays:
    """One student's free late days."""

    granted: int
    spent: dict[str, int] = field(default_factory=dict)  # By assignment.
    unsettled: list[str] = field(default_factory=list)  # Assignments that may take more.

    @property
    def left(self) -> int:
        return self.granted - sum(self.spent.values())

    def __str__(self) -> str:
        used = ", ".join(f"{days} on {name}" for name, days in self.spent.items() if days)
        most = "at most " * bool(self.unsettled)
        return f"Free late days left: {most}{self.left} of {self.granted}." + f" Used: {used}." * bool(used)


class Ledger:
    """Free days are spent in the order of the due dates. In a team, each member spends their own."""

    def __init__(self, settings: Settings, store: Store, until: str | None = None) -> None:
        self._settings, self._roster, self._days = settings, Roster(store), dict[str, LateDays]()
        self._extra = self._by_student(settings.extra_late_days, "more late days")
        order = sorted(settings.due, key=lambda name: (settings.due[name], name))
        self.lateness = {name: self._spend(store, name) for name in order[: order.index(until) + 1 if until else None]}

    def days_of(self, student_id: str) -> LateDays:
        granted = self._settings.late.days_per_term + self._extra.get(student_id, 0)
        return self._days.setdefault(student_id, LateDays(granted))

    def _spend(self, store: Store, assignment: str) -> dict[str, Lateness]:
        settings, students, found = self._settings, class_of(store, assignment), {}
        times = HandInTimes(store, assignment, students)
        extended = self._by_student(settings.extensions.get(assignment, {}), "an extension", students)
        for team in (one for one in students.values() if one.counting or one.has_scores):
            hand_in = times.hand_in(team)
            for student in (one for one in team.each_member() if not one.excused):
                due = max(settings.due[assignment], extended.get(student.id, settings.due[assignment]))
                days = self.days_of(student.id)
                lateness = _lateness(settings, hand_in, due, days.left, student.id in extended)
                fewest_left = days.left - len(days.unsettled) * settings.late.days_per_assignment
                if _lateness(settings, hand_in, due, fewest_left, False).percent != lateness.percent:
                    why = f"The free late days that are left depend on when {days.unsettled[0]} was handed in."
                    lateness = replace(lateness, withheld=why, explanation=why)
                elif lateness.withheld:
                    days.unsettled.append(assignment)
                days.spent[assignment] = lateness.free_days
                explanation = lateness.explanation if lateness.withheld else f"{lateness.explanation} {days}"
                found[student.id] = replace(lateness, explanation=explanation)
        return found

    def _by_student(self, table: Mapping[str, Given], what: str, senders: Collection[str] = ()) -> dict[str, Given]:
        found = {}
        for name, value in table.items():
            person = self._roster.find(name)
            # Without a roster, this may simply be someone who has not handed in yet.
            if self._roster.people and not person and name not in senders:
                raise CourseError(f"course.toml gives {what} to '{name}', who is not on the roster.")
            found[person.id if person else name] = value
        return found


def lateness_of_class(settings: Settings, store: Store, assignment: str) -> dict[str, Lateness]:
    return Ledger(settings, store, assignment).lateness[assignment] if assignment in settings.due else {}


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


def _lateness(settings: Settings, hand_in: HandIn, due: datetime, left: int, is_extended: bool) -> Lateness:
    if hand_in.time is None and ((unknown := _without_a_time(settings, hand_in, due)).withheld or not hand_in.also):
        return unknown
    time = max(in_zone(one, settings.time_zone) for one in [hand_in.time, *hand_in.also] if one)
    rule, over = settings.late, _overdue(settings, time, due)
    days = max(0, math.ceil((over - timedelta(minutes=rule.grace_minutes)) / timedelta(days=1)))
    free = max(0, min(days, rule.days_per_assignment, left))
    percent = min(100, (days - free) * rule.percent_per_day)
    text = f"Handed in {settings.show_time(time)}; due {settings.show_time(due)}. "
    if days:
        text += f"Late by {days} day{'s' * (days > 1)}: {free} free"
        text += f", and {days - free} at {rule.percent_per_day:g}% each, which takes {percent:g}%." if percent else "."
    else:
        text += "On time."
    contradicted = hand_in.said_late and not is_extended and over <= timedelta(0)
    return Lateness(days, free, percent, time, contradicted=contradicted, explanation=text)
