"""`course.toml`: editions, due dates, the late rule, exceptions, weights and limits."""

import re
import tomllib
from dataclasses import dataclass, fields
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta, Struct

from coursekit.errors import CourseError
from coursekit.notebook.editions import EDITIONS
from coursekit.running.limits import Limits

Whole = Annotated[int, Meta(ge=0, lt=10**6)]
Number = Annotated[float, Meta(ge=0, lt=10**6)]
WORDS = {"int": "a whole number", "float": "a number", "str": "text in quotes", "object": "a table of names and values"}


class LateRule(Struct, frozen=True, forbid_unknown_fields=True):
    days_per_term: Whole = 5
    days_per_assignment: Whole = 3
    percent_per_day: Number = 20
    grace_minutes: Number = 0

    def __str__(self) -> str:
        grace = f", after {self.grace_minutes:g} minutes' grace" if self.grace_minutes else ""
        return (
            f"You have {self.days_per_term} free late days for the term, and may use at most "
            f"{self.days_per_assignment} on one assignment. A day that has begun counts whole{grace}. "
            f"Each further day takes {self.percent_per_day:g}% of the points that you earned."
        )


class TotalRule(Struct, frozen=True, forbid_unknown_fields=True):
    drop_lowest: Whole = 0


@dataclass(frozen=True)
class Settings:
    title: str
    time_zone: ZoneInfo
    late: LateRule
    due: dict[str, datetime]
    extensions: dict[str, dict[str, datetime]]
    void: dict[str, list[str]]
    edition: dict[str, str]
    limits: Limits
    extra_late_days: dict[str, int]  # By student.
    weights: dict[str, float]
    total: TotalRule

    def show_time(self, moment: datetime) -> str:
        local = in_zone(moment, self.time_zone)
        return f"{local:%A}, {local.day} {local:%B %Y, %H:%M} ({self.time_zone.key})"


_LimitsTable: Any = msgspec.defstruct(
    "_LimitsTable",
    [(one.name, Annotated[one.type, Meta(gt=0, lt=10**6)], one.default) for one in fields(Limits)],
    forbid_unknown_fields=True,
)


class _File(Struct, forbid_unknown_fields=True):
    title: str = ""
    time_zone: str = "UTC"
    late: LateRule = LateRule()
    due: dict[str, Any] = {}
    extensions: dict[str, dict[str, Any]] = {}
    void: dict[str, list[str] | str] = {}
    edition: dict[str, str] = {}
    extra_late_days: dict[str, Whole] = {}
    weights: dict[str, Number] = {}
    total: TotalRule = TotalRule()
    limits: _LimitsTable = msgspec.field(default_factory=_LimitsTable)


def read_settings(path: Path) -> Settings:
    try:
        return _settings(msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _File))
    except msgspec.ValidationError as error:
        raise CourseError(f"{path}: {_in_plain_words(str(error))}") from error
    except (ValueError, OSError) as error:
        raise CourseError(f"{path}: {error}") from error


def _in_plain_words(error: str) -> str:
    problem, _, place = error.removesuffix("`").partition(" - at `$.")
    if unknown := re.search(r"unknown field `(.*)", problem.removesuffix("`")):
        known = {"late": LateRule, "limits": _LimitsTable, "total": TotalRule}.get(place, _File).__struct_fields__
        return f"'{unknown[1]}' is not a setting{f' of [{place}]' if place else ''}. There are: {', '.join(known)}."
    return re.sub(r"`(\w+)`", lambda kind: WORDS.get(kind[1], kind[1]), problem).replace("Expected", f"{place} must be")


def _settings(file: _File) -> Settings:
    try:
        zone = ZoneInfo(file.time_zone)
    except (KeyError, OSError, ValueError) as error:
        raise ValueError(f'"{file.time_zone}" is not a time zone. Use a name such as "Europe/Berlin".') from error
    return Settings(
        title=file.title,
        time_zone=zone,
        late=file.late,
        due=_moments(file.due, zone),
        extensions={assignment: _moments(dates, zone) for assignment, dates in file.extensions.items()},
        void={assignment: [names] if isinstance(names, str) else names for assignment, names in file.void.items()},
        edition={assignment: _edition(name) for assignment, name in file.edition.items()},
        limits=Limits(**msgspec.structs.asdict(file.limits)),
        extra_late_days=file.extra_late_days,
        weights=file.weights,
        total=file.total,
    )


def _edition(name: str) -> str:
    if name.strip().lower() not in EDITIONS:
        raise ValueError(f'"{name}" is not an edition. There are: {", ".join(EDITIONS)}.')
    return name.strip().lower()


def _moments(table: dict[str, Any], zone: ZoneInfo) -> dict[str, datetime]:
    return {name: _moment(name, value, zone) for name, value in table.items()}


def _moment(name: str, value: Any, zone: ZoneInfo) -> datetime:
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value) if ":" in value else date.fromisoformat(value)
    except ValueError:
        value = None
    if not isinstance(value, date):
        raise ValueError(f"the date for '{name}' must be written like 2027-02-05 23:59:00. Put ids in quotes.")
    moment = value if isinstance(value, datetime) else datetime.combine(value, time(23, 59, 59))
    return in_zone(moment, zone)


def in_zone(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
