"""A class list, or a list of times or of teams, that a person made."""

import re
from collections import Counter

from autograder.lms.tables import Table, cell, simplify
from autograder.store.records import CANVAS, NAMED, Person, Sender
from autograder.store.term import GITHUB
from coursekit.errors import CourseError

ID_TITLES = (
    *("studentid", "studentnumber", "studentno", "idnumber", "sisuserid", "sid", "id", "userid"),
    *("matriculationnumber", "matrikelnummer", "username", "login", "netid"),
)
EMAIL_TITLES = ("email", "emailaddress", "mail")
TIME_TITLES = ("submittedat", "submitted", "submissiontime", "submissiondate", "handedin", "timestamp", "time", "date")
TEAM_TITLES = ("team", "teamname", "groupname", "group", "groupcode", "teamid", "teamnumber", "groupid", "groupnumber")
MEMBER_TITLE = re.compile(r"(member|student|partner|id)\d+|members?")
ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


def is_header(row: list[str]) -> bool:
    return not {*ID_TITLES, *EMAIL_TITLES}.isdisjoint(map(simplify, row))


def name_in(table: Table, row: list[str]) -> str:
    first = cell(row, table.column("firstname", "givenname", "first", "forename", "vorname"))
    last = cell(row, table.column("lastname", "surname", "familyname", "last", "nachname"))
    whole = cell(row, table.column("fullname", "name", "studentname", "student"))
    return f"{first} {last or whole}".strip() if first else whole or last


def unrounded(table: Table, student_id: str) -> str:
    if ROUNDED_NUMBER.fullmatch(student_id):
        raise CourseError(f"{table.path}: a spreadsheet rounded the id {student_id}. Format that column as text.")
    return student_id


def read_people(table: Table) -> list[Person]:
    id_column = table.column(*ID_TITLES, *EMAIL_TITLES)
    people = []
    for row in table.rows:
        student_id, login = cell(row, id_column), cell(row, table.column("username", "login", "netid"))
        if len(table.header) > 1 and not any(row[1:]) and (" " in row[0] or row[0].startswith("#")):
            continue  # A note below the list.
        if not student_id:
            raise CourseError(f"{table.path}: this row has no id: {', '.join(filter(None, row))[:100]}")
        unrounded(table, student_id)
        if any(row[len(table.header) :]):
            raise CourseError(f"{table.path}: the row of {student_id} has more cells than the header. Quote its name.")
        handles = [f"{NAMED}:{login}"] if login and login != student_id else []
        if account := cell(row, table.column("github", "githubusername", "githublogin")):
            handles.append(f"{GITHUB}:{account.removeprefix('@')}")
        people.append(Person(student_id, name_in(table, row), cell(row, table.column(*EMAIL_TITLES)), handles))
    people = list({repr(person): person for person in people}.values())
    if twice := [name for name, count in Counter(person.id.casefold() for person in people).items() if count > 1]:
        raise CourseError(f"{table.path}: the id {twice[0]} is in two different rows.")
    return people


def read_times(table: Table) -> list[tuple[str, str]]:
    """Each row's student and time, as typed."""
    if (time_column := table.column(*TIME_TITLES)) is None:
        raise CourseError(f"{table.path}: there is no column 'time' or 'submitted at'.")
    id_column = table.column(*ID_TITLES, *EMAIL_TITLES)
    columns = dict.fromkeys(column for column in (table.column("date"), time_column) if column is not None)
    # A comma in a time that nobody quoted cuts it into further cells.
    return [
        (cell(row, id_column), " ".join([*(row[column] for column in columns), *row[len(table.header) :]]))
        for row in table.rows
    ]


def is_teams_header(row: list[str]) -> bool:
    titles = list(map(simplify, row))
    members = sum(map(bool, map(MEMBER_TITLE.fullmatch, titles)))
    return members > 1 or bool({*titles} & {*TEAM_TITLES} and (members or is_header(row) or "student" in titles))


def read_teams(table: Table) -> list[tuple[str, Sender]]:
    """A row for each student, as in an LMS's export of groups, or a row for each team."""
    wide = [at for at, title in enumerate(table.header) if MEMBER_TITLE.fullmatch(simplify(title))]
    named, found = table.column(*TEAM_TITLES), []
    for number, row in enumerate(table.rows, 1):
        team = cell(row, named) if named is not None else f"team {number}"
        if wide:
            cells = [cell(row, at) for at in [*wide, *range(len(table.header), len(row))]]
            members = [Sender(NAMED, name) for text in cells for name in re.findall(r"[^\s,;]+", text)]
        elif account := cell(row, table.column("canvasuserid")):
            members = [Sender(CANVAS, account, name_in(table, row), cell(row, table.column("userid", "loginid")))]
        else:
            ids = [cell(row, table.column(title)) for title in (*ID_TITLES, *EMAIL_TITLES, "student")]
            members = [Sender(NAMED, name) for name in ids if name][:1]
        if members and not team and named is not None and table.header[named].lower() != "group_name":
            raise CourseError(f"{table.path}: the row of {members[0].id} names no team. Name one, or delete the row.")
        found += [(team, member) for member in members if team]
    return found
