"""A table for each kind of record, which is checked as it is read."""

import sqlite3
from collections import defaultdict
from typing import Generic, TypeVar

import msgspec

from autograder.store.records import Record
from coursekit.errors import CourseError

Kind = TypeVar("Kind", bound=Record)


class _Records(Generic[Kind]):
    def __init__(self, db: sqlite3.Connection, name: str, kind: type[Kind]) -> None:
        self._db, self._table, self._decoder = db, f"course_{name}", msgspec.json.Decoder(kind)

    def _select(self, assignment: str, name: str | None, order: str) -> list[tuple[str, Kind]]:
        which, values = ("", [assignment]) if name is None else ("AND name = ?", [assignment, name])
        query = f"SELECT name, data FROM {self._table} WHERE assignment = ? {which} ORDER BY {order}"
        try:
            return [(key, self._decoder.decode(data)) for key, data in self._db.execute(query, values)]
        except msgspec.MsgspecError as error:
            raise CourseError(f"gradebook.db is damaged in {self._table}: {error}. Restore a backup.") from error

    def _write(self, verb: str, assignment: str, name: str, record: Kind) -> None:
        query = f"{verb} INTO {self._table} (assignment, name, data) VALUES (?, ?, ?)"
        self._db.execute(query, (assignment, name, msgspec.json.encode(record).decode()))


class Table(_Records[Kind]):
    """One record for each assignment and name. What belongs to the whole course has the assignment ""."""

    def create(self) -> None:
        columns = "assignment TEXT, name TEXT, data TEXT NOT NULL, PRIMARY KEY (assignment, name)"
        self._db.execute(f"CREATE TABLE {self._table} ({columns})")

    def all(self, assignment: str = "") -> dict[str, Kind]:
        return dict(self._select(assignment, None, "name"))

    def get(self, assignment: str, name: str = "") -> Kind | None:
        return dict(self._select(assignment, name, "name")).get(name)

    def put(self, assignment: str, name: str, record: Kind) -> None:
        self._write("REPLACE", assignment, name, record)

    def remove(self, assignment: str, name: str) -> None:
        self._db.execute(f"DELETE FROM {self._table} WHERE assignment = ? AND name = ?", (assignment, name))


class Log(_Records[Kind]):
    """Records about a name, oldest first. Nothing is ever changed or removed."""

    def create(self) -> None:
        columns = "number INTEGER PRIMARY KEY, assignment TEXT, name TEXT, data TEXT NOT NULL"
        self._db.execute(f"CREATE TABLE {self._table} ({columns})")
        self._db.execute(f"CREATE INDEX {self._table}_by_name ON {self._table} (assignment, name)")

    def all(self, assignment: str = "") -> dict[str, list[Kind]]:
        found = defaultdict(list)
        for name, record in self._select(assignment, None, "number"):
            found[name].append(record)
        return dict(found)

    def about(self, assignment: str, name: str) -> list[Kind]:
        return [record for _, record in self._select(assignment, name, "number")]

    def add(self, assignment: str, name: str, record: Kind) -> None:
        self._write("INSERT", assignment, name, record)
