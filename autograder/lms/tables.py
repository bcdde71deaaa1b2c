"""CSV files as an LMS, a spreadsheet or a person saves them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from coursekit.errors import CourseError

MOST_BYTES = 20 * 2**20
DEEPEST_HEADER = 20
NUMBER = re.compile(r"-?\d+([.,]\d+)?")


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: list[list[str]]  # At least as long as the header; empty rows are left out.
    delimiter: str

    def column(self, *titles: str) -> int | None:
        """The column with the first of these simplified titles that the header has."""
        found = [simplify(title) for title in self.header]
        return next((found.index(title) for title in titles if title in found), None)


def simplify(text: str) -> str:
    """Lower-case letters and digits, without accents."""
    return "".join(letter for letter in unicodedata.normalize("NFKD", text).casefold() if letter.isalnum())


def cell(row: list[str], column: int | None) -> str:
    """Without what people add to stop a spreadsheet from dropping leading zeros."""
    text = "" if column is None else " ".join(row[column].split())
    return re.sub(r'^="(.*)"$|^\'(?=\d)', lambda found: found[1] or "", text)


def read_table(path: Path, is_header: Callable[[list[str], list[list[str]]], bool], wanted: str) -> Table:
    """`is_header` sees a row and those below it. `wanted` tells the user what it looks for."""
    text = _read_text(path)
    found = []
    for delimiter in ",;\t|":
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            continue
        rows = [[text.strip() for text in row] for row in rows if any(text.strip() for text in row)]
        for position, row in enumerate(rows[:DEEPEST_HEADER]):
            if is_header(row, below := rows[position + 1 :]):
                padded = [other + [""] * (len(row) - len(other)) for other in below if other != row]
                found.append(Table(path, row, padded, delimiter))
    if not found:
        raise CourseError(f"{path}: no header row with {wanted}.")
    return max(found, key=lambda table: sum(map(bool, table.header)))


def _read_text(path: Path) -> str:
    from bs4 import UnicodeDammit  # Slow to import.

    try:
        if path.stat().st_size > MOST_BYTES:
            raise CourseError(f"{path} is larger than {MOST_BYTES // 2**20} MB.")
        data = path.read_bytes()
    except OSError as error:
        raise CourseError(f"{path}: {error.strerror}.") from error
    # By its byte order mark, or else in the first of these that fits.
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise CourseError(f'{path} is not a CSV file. In a spreadsheet, save it as "CSV UTF-8".')
    return unicodedata.normalize("NFC", text)


def csv_bytes(rows: Sequence[Sequence[str]], delimiter: str = ",", encoding: str = "utf-8") -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=delimiter).writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode(encoding)


def _as_text(text: str) -> str:
    """A spreadsheet would run these as formulas."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and text != "-" and not NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
