"""Times of handing in, as an LMS or a person writes them in any language."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache

TIME_OF_DAY = re.compile(r"\d:\d\d|\dh\d\d|\d\s*[ap]\.?m", re.IGNORECASE)
YEAR_FIRST = re.compile(r"\d{4}\D")
DAY_FIRST = re.compile(r"\d\d?\.\s?\d\d?\.\s?\d")
TWO_NUMBERS = re.compile(r"(?<![\d/-])(\d\d?)[-/](\d\d?)[-/]")
WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)?")
NOTHING = {"", "-", "–", "—", "n/a", "na", "none"}
# Those in which a weekday and a month, or two months, are spelled alike, and their neighbours.
LANGUAGES = "en de fr es it pt ca gl ro nl da sv nb fi et lv lt pl cs sk sl hr bs hu tr id ms sq eu af sw ru uk bg el"
ADVICE = "Write it like 2027-02-05 23:10."


@dataclass(frozen=True)
class Unreadable:
    why: str


def parse_times(texts: Sequence[str]) -> list[datetime | Unreadable | None]:
    """A column of times. Whether 02/03 is in February is settled by the rest of it, or not at all."""
    texts = [" ".join(text.split()) for text in texts]
    readings = {text: (_parse(text, "DMY"), _parse(text, "MDY")) for text in {*texts} if TIME_OF_DAY.search(text)}
    orders = [order for order in (0, 1) if all(pair[order] for pair in readings.values() if any(pair))] or [0, 1]

    def settle(text: str) -> datetime | Unreadable | None:
        if text.lower() in NOTHING:
            return None
        if text not in readings:
            return Unreadable(f"'{text[:60]}' has no time of day. {ADVICE}")
        if len(found := {readings[text][order] for order in orders} - {None}) > 1:
            return Unreadable(f"In '{text[:60]}' day and month could be either way. {ADVICE}")
        return found.pop() if found else Unreadable(f"The course cannot read the time '{text[:60]}'. {ADVICE}")

    return [settle(text) for text in texts]


def _parse(text: str, order: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    order = "YMD" if YEAR_FIRST.match(text) else "DMY" if DAY_FIRST.search(text) else order
    if readings := set(_with_weekday(text)):
        # The weekday tells the language where "listopad" may be October or November.
        moments = {moment for moment, fits in readings if fits} or {moment for moment, _ in readings}
        return moments.pop() if len(moments) == 1 else None
    moment = _by_library(text, order, None)
    # dateparser quietly swaps day and month when the order that it was given is impossible.
    if moment and (numbers := TWO_NUMBERS.search(text)) and moment.day != int(numbers[1 + (order == "MDY")]):
        return None
    return moment


def _with_weekday(text: str) -> Iterator[tuple[datetime, bool]]:
    """Each reading with one word as the month and another as the weekday, and whether that date is on that day.

    dateparser alone takes the Tuesday in "mar., 14 set." for March.
    """
    for weekday, month in itertools.permutations(list(WORD.finditer(text))[:6], 2):
        for language, (weekdays, months) in _calendars().items():
            if weekday[0].casefold() in weekdays and month[0].casefold() in months:
                rest = f"{text[: weekday.start()]} {text[weekday.end() :].lstrip('.,')}".strip(" ,")
                moment = _by_library(rest, "YMD" if YEAR_FIRST.match(rest) else "DMY", language)
                if moment and moment.month == months[month[0].casefold()]:
                    yield moment, moment.weekday() == weekdays[weekday[0].casefold()]


@cache
def _calendars() -> dict[str, tuple[dict[str, int], dict[str, int]]]:
    from babel.dates import get_day_names, get_month_names  # Slow to import.

    forms = list(itertools.product(["wide", "abbreviated"], ["format", "stand-alone"]))
    return {
        language: tuple(  # type: ignore[misc]
            {name.casefold().rstrip("."): at for form in forms for at, name in names(*form, language).items()}  # type: ignore[arg-type]
            for names in (get_day_names, get_month_names)
        )
        for language in LANGUAGES.split()
    }


def _by_library(text: str, order: str, language: str | None) -> datetime | None:
    import dateparser  # Slow to import.

    settings = {"DATE_ORDER": order, "STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    return dateparser.parse(text, languages=[language] if language else None, settings=settings)
