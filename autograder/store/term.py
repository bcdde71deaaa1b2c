"""Records about the whole term."""

import sqlite3


class TermRecords:
    def __init__(self, db: sqlite3.Connection) -> None:
        pass
