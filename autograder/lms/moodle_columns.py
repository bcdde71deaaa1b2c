"""Where things are in Moodle's grading worksheet.

Moodle translates the titles, and people move columns. A column is found by its title in a few languages, and otherwise
by its content and by Moodle's own order.
"""

import re
from dataclasses import dataclass

from autograder.lms.numbers import read_number
from autograder.lms.tables import simplify

PARTICIPANT = re.compile(r"([^\d@]+?)\s*(\d+)")
IN_BRACKETS = re.compile(r"[(（](.+)[)）]")
TITLES = {
    "identifier": "identifier kennung id identifiant identificador identificativo",
    "name": "fullname name vollstandigername nomcomplet nombrecompleto nomecompleto volledigenaam",
    "status": "status statut estado stato",
    "group": "group gruppe groupe grupo gruppo groep",
    "marker": "marker bewerterin evaluateur",
    "grade": "grade bewertung note calificacion valutazione nota cijfer",
    "maximum": "maximumgrade bestwertung notemaximale calificacionmaxima votomassimo notamaxima maximumcijfer scale",
    "submitted": "submission abgabe travailremis entrega envio consegna inzending",
}


@dataclass(frozen=True)
class Columns:
    identifier: int
    grade: int
    maximum: int
    submitted: int
    name: int | None
    email: int | None
    group: int | None


def find_columns(header: list[str], rows: list[list[str]]) -> Columns | None:
    bracketed = {at: simplify(found[1]) for at, title in enumerate(header) if (found := IN_BRACKETS.search(title))}
    if len(bracketed) < 2:
        return None
    rows = [row + [""] * (len(header) - len(row)) for row in rows if len(list(filter(None, row))) > 1 and row != header]
    values = [[row[at] for row in rows] for at in range(len(header))]

    def titled(what: str) -> list[int]:
        return [at for at, title in enumerate(header) if simplify(title) in TITLES[what].split()]

    identifiers = [at for at in [*titled("identifier"), 0] if rows and all(map(PARTICIPANT.fullmatch, values[at]))]
    dated = [at for at in bracketed if any(text == "-" or re.search(r"\d[:h.]\d\d", text) for text in values[at])]
    submitted = [at for at, words in bracketed.items() if words in TITLES["submitted"].split()]
    submitted = submitted or (dated if len(dated) > 1 else list(bracketed)[-2:])
    if not identifiers:
        return None
    constant = [at for at in range(2, submitted[0]) if len({*values[at]}) == 1 and read_number(values[at][0])]
    maximum = next(iter(titled("maximum") or constant[::-1]), None)
    if maximum is None or not (titled("grade") or identifiers[0] == 0):
        return None
    grade = (titled("grade") or [maximum - 1])[0]
    if not titled("grade") and any(text and read_number(text) is None for text in values[grade]):
        return None
    identity = range(len(header)) if titled("grade") else range(grade)
    markers = titled("marker")
    emails = [at for at in identity if at not in markers and any(re.fullmatch(r"\S+@\S+", x) for x in values[at])]
    others = {identifiers[0], grade, maximum, *bracketed, *emails, *markers, *titled("status"), *titled("group")}
    # The name comes second. Under blind marking the status does, which unlike names repeats.
    has_names = grade > 2 and (titled("status") or emails or len({*values[1]}) == len(rows))
    name = titled("name") or ({1} - others if has_names else [])
    optional = (min(found, default=None) for found in (name, emails, titled("group")))
    return Columns(identifiers[0], grade, maximum, submitted[0], *optional)
