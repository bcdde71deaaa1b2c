"""Which of the scores that came from Gradescope count."""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from autograder.store.database import Store
from autograder.store.term import Part, Score


@dataclass(frozen=True)
class Recorded:
    score: Score
    by_hand: bool


def recorded_scores(store: Store, assignment: str) -> list[Recorded]:
    """Later ones count before earlier ones, and the staff's word before any file."""
    found: list[Recorded] = []
    for one in store.term.scores.about(assignment, ""):
        found = [] if one.undone else found + [Recorded(score, one.by_hand) for score in one.scores]
    return sorted(found, key=lambda one: one.by_hand)


def add_score(own: dict[Part, Score], recorded: Recorded) -> None:
    score, code = recorded.score, own.get("code")
    if recorded.by_hand:
        replaced = [own.pop(part) for part in list(own) if score.part in (part, "all")]
        score = replace(score, time=next((one.time for one in replaced if one.time), None))
    elif score.part == "code" and code and code.doubt and _is_same_run(code, score):
        score = replace(score, doubt=code.doubt)  # A table of scores does not show it.
    own[score.part] = score


def doubt_about(own: dict[Part, Score]) -> str:
    whole, code = own.get("all"), own.get("code")
    return code.doubt if code and (not whole or _is_same_run(code, whole)) else ""


def _is_same_run(code: Score, other: Score) -> bool:
    automatic = other.points if other.part == "code" else other.automatic
    return _minute(code.time) == _minute(other.time) and automatic in (None, code.points or 0)


def _minute(time: datetime | None) -> datetime | None:
    return time and time.replace(second=0, microsecond=0)
