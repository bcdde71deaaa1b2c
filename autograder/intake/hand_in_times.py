"""When each attempt was handed in. This comes from the LMS or the TA, never from inside a submission.

A time belongs to one attempt. One that arrives before its attempt waits for it.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime

from autograder.intake.enrolment import Student, class_of, student_in
from autograder.intake.roster import Roster
from autograder.store.database import Store
from autograder.store.records import CANVAS, MOODLE, Attempt, HandInTime, LmsFile

WAITING = ""  # In place of an attempt's id.


@dataclass(frozen=True)
class HandIn:
    """What is known of when the attempt that counts was handed in."""

    time: datetime | None = None
    on_time: bool = False  # Staff say so.
    doubt: str = ""  # Why nothing here can be relied on.
    said_late: bool = False  # By the LMS, of this attempt or an earlier one.
    not_before: list[datetime] = field(default_factory=list)
    also: list[datetime] = field(default_factory=list)  # When parts of it were handed in on Gradescope.


class HandInTimes:
    def __init__(self, store: Store, assignment: str, students: dict[str, Student]) -> None:
        self._roster, self._given = Roster(store), store.times.all(assignment)
        senders = [attempt.sender for student in students.values() for attempt in student.history]
        own = {one.handle for one in senders if one.system == MOODLE and self._roster.account_holder(one)}
        listings = store.term.canvas_times.about(assignment, "")
        self._uploads = {number: time for one in listings for number, time in one.uploads.items()}
        self._latest_uploads = {handle: files for one in listings for handle, files in one.latest.items()}
        self._worksheets = store.lms_files.about("", MOODLE)
        # Moodle numbers participants anew for each assignment.
        self.worksheets = [one for one in self._worksheets if one.assignment == assignment or own & {*one.handles}]

    def given(self, student: Student, attempt: Attempt) -> list[HandInTime]:
        """Canvas's upload number names one hand-in, whichever of its files were chosen."""
        sender = attempt.sender
        twins = [
            one for one in student.history if (one.sender.handle, one.sender.upload) == (sender.handle, sender.upload)
        ]
        ids = [one.id for one in twins] if sender.system == CANVAS and sender.upload else [attempt.id]
        found = [time for name in ids for time in self._given.get(name, [])]
        return sorted((one for one in found if one.participant in ("", *student.handles)), key=lambda one: one.when)

    def from_worksheets(self, student: Student, attempt: Attempt) -> list[datetime]:
        return [one.time for one in self.given(student, attempt) if one.participant and one.time]

    def latest_listed(self, student: Student) -> HandInTime | None:
        """The student's last hand-in by this assignment's worksheets, dated by the first that showed it."""
        listed = _listed(self.worksheets, student)
        readable = [one for one in listed if one.time]
        if not readable or not listed[-1].time:
            return listed[-1] if listed else None
        return max(readable, key=lambda one: _minute(one.time))

    def hand_in(self, student: Student) -> HandIn:
        """With scores from Gradescope, the last of its parts to come in counts."""
        here = self._of_attempt(student) if student.counting else HandIn()
        scores = [one for one in student.scores.values() if not one.missing]
        if not scores:
            return here
        ids = {one.id for one in student.members or [student]}
        said = [one for one in self._given.get(WAITING, []) if one.student in ids and not student.counting]
        said += self.given(student, student.counting) if student.counting else []
        if by_staff := next((one for one in reversed(said) if not one.participant), None):
            return HandIn(by_staff.time, by_staff.on_time, by_staff.unreadable)
        times = [one.time for one in scores if one.time]
        if any(one.part != "written" for one in scores) or not student.counting:
            return HandIn(also=times)
        return replace(here, also=times)

    def _of_attempt(self, student: Student) -> HandIn:
        attempt = student.counting
        assert attempt
        known = self._known(student, attempt)
        by_staff = known if known and not known.participant else None
        listed = self.latest_listed(student)
        if listed and not (by_staff and (listed.unreadable or by_staff.when > listed.when)):
            if listed.unreadable:
                return HandIn(doubt=f"The worksheet's time is unclear. {listed.unreadable}")
            if _minute(listed.time) not in self.accounted_for(student, student.history):
                return HandIn(doubt="The worksheet shows a later hand-in than was graded. Grade a new download.")
        if not by_staff and self._has_later_upload(student):
            return HandIn(doubt="Canvas shows a later hand-in than was graded. Grade a new download.")
        if known and known.unreadable:
            return HandIn(doubt=known.unreadable)
        if known:
            return HandIn(known.time, known.on_time, said_late=attempt.sender.late)
        if attempt.time or attempt.unreadable_time:
            return HandIn(attempt.time, doubt="The time of handing in cannot be read." * attempt.unreadable_time)
        earlier = student.history[: student.history.index(attempt)]
        times = [found.time if (found := self._known(student, one)) else one.time for one in earlier]
        if attempt.sender.system == MOODLE and not self._roster.account_holder(attempt.sender):
            # A group's folder does not tell which worksheet is this assignment's.
            times += [] if self.worksheets else [one.time for one in _listed(self._worksheets, student)]
        flags = [attempt] if attempt.sender.system == CANVAS else earlier
        return HandIn(said_late=any(one.sender.late for one in flags), not_before=list(filter(None, times)))

    def accounted_for(self, student: Student, attempts: Collection[Attempt]) -> set[datetime]:
        return {_minute(time) for attempt in attempts for time in self.from_worksheets(student, attempt)}

    def _known(self, student: Student, attempt: Attempt) -> HandInTime | None:
        """Staff's word goes before an LMS's."""
        sender, given = attempt.sender, self.given(student, attempt)
        if sender.system == CANVAS and sender.upload in self._uploads:
            given = [HandInTime(self._uploads[sender.upload], participant=sender.handle), *given]
        return max(reversed(given), key=lambda one: not one.participant, default=None)

    def _has_later_upload(self, student: Student) -> bool:
        senders = [one.sender for one in student.history if one.sender.system == CANVAS]
        graded = [self._uploads[one.upload] for one in senders if one.upload in self._uploads]
        handles = {*student.handles, *(one.handle for one in senders)}
        latest = [self._uploads[self._latest_uploads[one][0]] for one in handles if one in self._latest_uploads]
        return bool(senders and latest) and (not graded or max(latest) > max(graded))


def give_waiting_times(store: Store, assignment: str, seen: Collection[str] = (), asked: LmsFile | None = None) -> None:
    """After anything that changes whose attempts are whose. `seen` were just taken in, and `asked` just imported."""
    students, roster = class_of(store, assignment), Roster(store)
    used = {one for name, log in store.times.all(assignment).items() if name != WAITING for one in log}
    for waiting in store.times.about(assignment, WAITING):
        student = student_in(roster, students, waiting.student)
        if student and student.counting and waiting not in used:
            store.times.add(assignment, student.counting.id, waiting)
    times = HandInTimes(store, assignment, students)
    for student in students.values():
        if student.attempts and (listed := times.latest_listed(student)) and listed.time:
            latest = student.attempts[-1]
            place, minute = student.history.index(latest), _minute(listed.time)
            if minute in times.accounted_for(student, student.history[place:]):
                continue
            if times.from_worksheets(student, latest):
                fits = latest.id in seen  # The same files were handed in again.
            else:
                # It may be the earlier attempt's alone. A worksheet that the TA imports now is current.
                is_current = asked is not None and asked.times.get(listed.participant) == listed.time
                fits = is_current or minute not in times.accounted_for(student, student.history[:place])
            if fits:
                store.times.add(assignment, latest.id, listed)


def _listed(worksheets: list[LmsFile], student: Student) -> list[HandInTime]:
    return [
        HandInTime(
            one.times.get(handle), False, one.unreadable_times.get(handle, ""), handle, who=one.who, when=one.when
        )
        for one in worksheets
        for handle in student.handles
        if handle in one.times or handle in one.unreadable_times
    ]


def _minute(time: datetime | None) -> datetime:
    assert time
    return time.replace(second=0, microsecond=0, tzinfo=None)
