"""A term of three assignments and 30 generated students on each system, against a table that is worked out here."""

import json
import random
from datetime import datetime, timedelta
from itertools import count, product

import pytest
from classroom import BLANK_QUESTIONS, Classroom, npz, read_csv
from term import campus
from term.campus import NAMES, HandIn, Person

FIRST, LAST = ["Ann", "Zoë", "Bo", "Mary Jo", "Ömer", "Li"], ["Lee", "Müller", "O'Neil", "de la Cruz", "Ray-Poe"]
CLASS = [Person(number, *name) for number, name in enumerate(product(FIRST, LAST))]
RESUBMITS, EXTENDED, GRANTED, ADJUSTED, ABSENT = CLASS[3:8]
TEAM, DROPS, JOINS = tuple(CLASS[25:28]), CLASS[28], CLASS[29]
# The clocks change between the second and the third.
DUE = dict(zip(NAMES, [datetime(2027, month, 12, 23, 59) for month in (2, 3, 4)], strict=True))
WEIGHTS = {"one": 20, "two": 30, "three": 50}
RULES = f"""time_zone = "{campus.ZONE.key}"
late = {{days_per_term = 4, days_per_assignment = 2, percent_per_day = 10}}
due = {{{", ".join(f"{name} = {time}" for name, time in DUE.items())}}}
weights = {{one = 20, two = 30, three = 50}}
extensions.one."{EXTENDED.id}" = {DUE["one"] + timedelta(days=3)}
extra_late_days."{GRANTED.id}" = 2
"""


def plan():
    """By assignment, each hand-in that counts: who, days late, and whether it has weights and the extra credit."""
    draw = random.Random(16)
    fixed = {EXTENDED: (4, 0, 0), GRANTED: (2, 2, 2), RESUBMITS: (0, 1, 0), TEAM[0]: (2, 2, 0), TEAM[1]: (0, 0, 0)}
    planned = {}
    for at, name in enumerate(NAMES):
        away = {"one": [JOINS], "two": [ABSENT], "three": [DROPS, *TEAM]}[name]
        planned[name] = [
            (
                (one,),
                fixed.get(one, [draw.choice([0, 0, 0, 1, 2, 3, 5])] * 3)[at],
                draw.random() < 0.8,
                draw.random() < 0.5,
            )
            for one in CLASS
            if one not in away
        ]
    planned["three"].append((TEAM, 2, True, True))
    return planned


def points(name, has_weights, has_extra, regraded):
    return 65 + 10 * (regraded and name == "one") + 15 * has_weights + 10 * has_extra


def expected(planned, drop_lowest):
    rows = {}
    for person in (one for one in CLASS if one != DROPS):
        left, marks = 6 if person == GRANTED else 4, dict.fromkeys(NAMES)
        for name in NAMES:
            for _, days, *quality in (one for one in planned[name] if person in one[0]):
                days -= 3 * (person == EXTENDED and name == "one")
                left -= (free := min(days, 2, left))
                marks[name] = points(name, *quality, True) * (1 - (days - free) / 10)
                marks[name] -= 7.5 * (person == ADJUSTED and name == "two")
        counted = NAMES[1:] if person == JOINS else NAMES
        shares = sorted(((marks[name] or 0) / (110 if name == "one" else 100), -WEIGHTS[name]) for name in counted)
        kept = shares[drop_lowest:]
        total = 100 * sum(share * weight for share, weight in kept) / sum(weight for _, weight in kept)
        rows[person.id] = marks | {"total": total, "late_days_left": left}
    return rows


@pytest.fixture(scope="module")
def notebooks(released_term):
    wrong = {"absolute_error": "def absolute_error(guess, target): return None"}
    return {
        (name, has_extra): json.dumps(Classroom(released_term, name).solved(**BLANK_QUESTIONS | answers)).encode()
        for name in NAMES
        for has_extra, answers in [(True, {}), (False, wrong)]
    }


@pytest.mark.parametrize(
    "system", ["Canvas", "Moodle", "Blackboard", "Brightspace", "GitHub", "Gradescope", "Nbgrader"]
)
def test_a_whole_term(term, notebooks, system):
    lms, planned, numbers = getattr(campus, system)(term), plan(), count(1)

    def hand_in(name, people, days, has_weights, has_extra, regraded=False):
        files = {f"{name}.ipynb": notebooks[name, has_extra]}
        files |= {f"{name}_weights.npz": npz(w=[2.1])} if has_weights else {}
        number = next(numbers)
        # Within the last minute, or at any hour of that day.
        time = DUE[name] + timedelta(days=days, seconds=40) - timedelta(hours=number % 24)
        earned = points(name, has_weights, has_extra, regraded)
        return HandIn(people, time, files, earned, number, days > 0, "Team Rocket" * (len(people) > 1))

    term.configure(RULES)
    lms.enrol(CLASS[:-1])
    lms.collect("one", [hand_in("one", *one) for one in planned["one"]])
    lms.enrol(CLASS)
    term.course("adjust", "one", JOINS.id, "excused", "--reason", "Joined in March.")
    others = [hand_in("two", *one) for one in planned["two"] if one[0] != (RESUBMITS,)]
    first_try = hand_in("two", (RESUBMITS,), -1, False, False)
    second_try = next(hand_in("two", *one) for one in planned["two"] if one[0] == (RESUBMITS,))
    lms.collect("two", [first_try, *others])
    lms.collect("two", [first_try, *others, second_try])
    term.course("adjust", "two", ADJUSTED.id, "-7.5", "--reason", "A source was not named.")
    term.course("drop", DROPS.id)
    lms.collect("three", [hand_in("three", *one) for one in planned["three"]])
    term.edit("one.py", '"points": 20', '"points": 30')
    lms.maximum["one"] = 110
    lms.regrade("one", [hand_in("one", *one, regraded=True) for one in planned["one"]])

    for drop_lowest in (0, 1):
        term.configure(f"{RULES}total.drop_lowest = {drop_lowest}")
        term.course("totals")
        wanted, rows = expected(planned, drop_lowest), read_csv(term.root / "exports" / "totals.csv")
        assert [row["id"] for row in rows] == list(wanted)
        for row in rows:
            found = {title: float(row[title]) if row[title] else None for title in wanted[row["id"]]}
            assert found == pytest.approx(wanted[row["id"]], abs=0.006), row
    assert len({wanted[member.id]["three"] for member in TEAM}) > 1
    assert wanted[RESUBMITS.id]["two"] != first_try.points
    if (marks := lms.uploaded("three")) is not None:
        assert marks == pytest.approx({name: 2 * row["three"] for name, row in wanted.items()})
