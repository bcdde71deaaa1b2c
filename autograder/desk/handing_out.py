"""Who has which answer open, so that each marker is handed another."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

SECONDS_HELD = 150  # An open page reports every few seconds, but a hidden one only once a minute.
Question = tuple[str, str]  # With its assignment.


@dataclass(frozen=True)
class _Hold:
    question: Question
    key: str
    who: str
    since: float


class OpenAnswers:
    def __init__(self) -> None:
        self._pages: dict[str, _Hold] = {}

    def hold(self, page: str, question: Question, key: str, who: str) -> None:
        self._pages[page] = _Hold(question, key, who, time.monotonic())

    def release(self, page: str) -> None:
        self._pages.pop(page, None)

    def held_by_others(self, page: str, question: Question) -> dict[str, str]:
        """The marker, by answer."""
        self._pages = {name: one for name, one in self._pages.items() if time.monotonic() - one.since < SECONDS_HELD}
        return {one.key: one.who for name, one in self._pages.items() if name != page and one.question == question}


def next_answer(order: Sequence[str], waiting: Collection[str], held: Collection[str], after: str) -> str | None:
    """Markers keep apart, so that each reads a run of like answers."""
    start = order.index(after) + 1 if after in order else 0
    ahead = [key for key in [*order[start:], *order[:start]] if key != after and (key in waiting or key in held)]
    runs = [list(run) for is_held, run in groupby(ahead, lambda key: key in held) if not is_held]
    if not runs:
        return None
    if ahead[0] not in held and (after or not held):
        return ahead[0]
    longest = max(runs, key=len)
    return longest[len(longest) // 2]
