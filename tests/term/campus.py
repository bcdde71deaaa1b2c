"""Each system as staff meet it: the files that it gives, and what it makes of those that they upload.

Written from the systems' formats, and without any of autograder/lms/.
"""

import csv
import io
import json
import shutil
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from zoneinfo import ZoneInfo

from classroom import read_csv

from autograder.rehearsal.generated_class import write_zip

ZONE = ZoneInfo("America/New_York")
NAMES = ("one", "two", "three")
TOKEN = "1~made-up-for-this-test"


@dataclass(frozen=True)
class Person:
    number: int
    first: str
    last: str

    @property
    def id(self):
        return f"00{700 + self.number}"

    @property
    def user(self):
        return f"{self.last[0].lower()}_u{self.number}"

    @property
    def email(self):
        return f"{self.user}@example.edu"

    @property
    def name(self):
        return f"{self.first} {self.last}"


@dataclass(frozen=True)
class HandIn:
    people: tuple[Person, ...]
    time: datetime  # By the campus's clock.
    files: dict
    points: float  # What Gradescope would give.
    number: int
    late: bool
    team: str = ""

    @property
    def utc(self):
        return self.time.replace(tzinfo=ZONE).astimezone(UTC)


def table(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


def latest(hand_ins):
    return list({one.people: one for one in hand_ins}.values())


class Campus:
    format = None

    def __init__(self, room):
        self.room, self.people, self.maximum = room, [], dict.fromkeys(NAMES, 100)

    def enrol(self, people):
        self.people = people
        self.room.course("roster", self.class_list())

    def class_list(self):
        rows = [[one.id, one.name, one.email] for one in self.people]
        return self.room.write("class.csv", table([["id", "name", "email"], *rows]))

    def zipped(self, hand_in):
        return write_zip(self.room.root.parent / "scratch.zip", hand_in.files).read_bytes()

    def grade(self, name, *paths):
        self.room.course("grade", name, *paths, "--no-hints")

    def regrade(self, name, hand_ins):
        self.grade(name)

    def type_teams(self, name, hand_ins):
        if rows := [[one.team, member.id] for one in hand_ins if one.team for member in one.people]:
            self.room.course("teams", name, self.room.write("teams.csv", table([["Team", "Student ID"], *rows])))

    def uploaded(self, name):
        """Each student's mark in the LMS, which marks out of 200; None if the system takes no marks."""
        if self.format:
            self.room.course("export", name, "--format", self.format)
            return self.marks_in(read_csv(self.room.root / "exports" / f"{name}-{self.format}.csv"), name)
        return None


class Canvas(Campus):
    format = "canvas"

    def class_list(self):
        header = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]
        rows = [[f"{p.last}, {p.first}", 500 + p.number, p.id, p.user, "A", "", "", ""] for p in self.people]
        titles = [f"{name.title()} ({at})" for at, name in enumerate(NAMES, 11)]
        return self.room.write(
            "c.csv", table([header + titles, ["    Points Possible", *[""] * 4, *["200.00"] * 3], *rows])
        )

    def collect(self, name, hand_ins):
        files, listed = {}, []
        for one in latest(hand_ins):
            sender = one.people[-1]
            who = (one.team or sender.last + sender.first).lower().replace(" ", "")
            files[f"{who}{'_LATE' * one.late}_{500 + sender.number}_{9000 + one.number}_work.zip"] = self.zipped(one)
            versions = [version(other.utc, 9000 + other.number) for other in hand_ins if other.people == one.people]
            listed += [submission(500 + member.number, versions, one.team) for member in one.people]
        self.grade(name, self.room.download(files))
        with canvas_server(listed) as server:
            self.room.course("times", name, server.address)

    def marks_in(self, rows, name):
        return {row["SIS User ID"]: float(row[f"{name.title()} ({11 + NAMES.index(name)})"]) for row in rows[1:]}


class Moodle(Campus):
    format = "moodle"

    def participant(self, name, person):
        return 100 * (1 + NAMES.index(name)) + person.number

    def collect(self, name, hand_ins):
        files, own = {}, {member: one for one in hand_ins for member in one.people}
        for one in latest(hand_ins):
            who = f"{one.team}_7" if one.team else f"{one.people[0].name}_{self.participant(name, one.people[0])}"
            files[f"{who}_assignsubmission_file/work.zip"] = self.zipped(one)
        header = ["Identifier", "Full name", "Email address", "Status", "Group", "Grade", "Maximum Grade"]
        rows = [[*header, "Grade can be changed", "Last modified (submission)", "Last modified (grade)"]]
        for person in self.people:
            one = own.get(person)
            time = f"{one.time:%A, %d %B %Y, %I:%M %p}" if one else "-"
            known = [f"Participant {self.participant(name, person)}", person.name, person.email, "Submitted"]
            rows.append([*known, (one and one.team) or "Default group", "", "200.00", "Yes", time, "-"])
        self.grade(name, self.room.download(files, f"DL-{name}-5.zip"))
        self.room.course("times", name, self.room.write("sheet.csv", table(rows)))

    def marks_in(self, rows, name):
        ids = {person.email: person.id for person in self.people}
        return {ids[row["Email address"]]: float(row["Grade"]) for row in rows if row["Grade"]}


class Blackboard(Campus):
    format = "blackboard"

    def column(self, name):
        return f"Set_{name} [Total Pts: 200 Score] |{4400 + NAMES.index(name)}"

    def class_list(self):
        rows = [["Last Name", "First Name", "Username", "Student ID", "Last Access", "Availability"]]
        rows[0] += ["Total [Total Pts: up to 600 Score] |4399", *map(self.column, NAMES)]
        rows += [[p.last, p.first, p.user, p.id, "2027-01-20 09:00:00", "Yes", "", "", "", ""] for p in self.people]
        return self.room.write("gc.xls", table(rows, delimiter="\t", quoting=csv.QUOTE_ALL), "utf-16")

    def collect(self, name, hand_ins):
        files = {}
        for one in hand_ins:
            sender = one.people[0]
            start = f"Set_{name}_{one.team or sender.user}_attempt_{one.time:%Y-%m-%d-%H-%M-%S}"
            file = f"Set_{name}_{one.number:032x}.zip" if one.number % 7 == 0 else f"{start}_work.zip"
            files[file] = self.zipped(one)
            files[f"{start}.txt"] = receipt(one.team or f"{sender.name} ({sender.user})", f"Set_{name}", file)
        self.grade(name, self.room.download(files, f"gradebook_DL_Set_{name}_2027-05-01-09-00-00.zip"))
        self.type_teams(name, hand_ins)

    def marks_in(self, rows, name):
        ids = {person.user: person.id for person in self.people}
        return {ids[row["Username"]]: float(row[self.column(name)]) for row in rows}


def receipt(who, title, file):
    return (
        f"Name: {who}\r\nAssignment: {title}\r\nDate Submitted: Friday, February 5, 2027 11:10:00 PM EST\r\n"
        "Current Grade: Needs Grading\r\n\r\nSubmission Field:\r\nThere is no student submission text data for this "
        f"assignment.\r\n\r\nComments:\r\nNone.\r\n\r\nFiles:\r\n\tOriginal filename: é.zip\r\n\tFilename: {file}\r\n"
    ).encode()


class Brightspace(Campus):
    format = "brightspace"

    def column(self, name):
        return f"{name.title()} Points Grade <Numeric MaxPoints:200 Weight:10>"

    def class_list(self):
        rows = [["OrgDefinedId", "Username", "Last Name", "First Name", *map(self.column, NAMES)]]
        rows += [[f"#{p.id}", f"#{p.user}", p.last, p.first, "", "", "", "#"] for p in self.people]
        rows[0].append("End-of-Line Indicator")
        return self.room.write("grades.csv", table(rows), "utf-8-sig")

    def collect(self, name, hand_ins):
        files = {"index.html": b"<html></html>"}
        for one in hand_ins:
            time = f"{one.time:%b} {one.time.day}, {one.time:%Y} {int(f'{one.time:%I%M}')} {one.time:%p}"
            number = 61 if one.team else 8000 + one.people[0].number
            folder = f"{number}-{330 + NAMES.index(name)} - {one.team or one.people[0].name} - {time}"
            files[f"{folder}/work.zip"] = self.zipped(one)
        self.type_teams(name, hand_ins)
        self.grade(name, self.room.download(files, f"{name} Download May 1, 2027 900 AM.zip"))

    def marks_in(self, rows, name):
        assert {row["End-of-Line Indicator"] for row in rows} == {"#"}
        return {row["OrgDefinedId"].removeprefix("#"): float(row[self.column(name)]) for row in rows}


class GitHub(Campus):
    def login(self, person):
        return f"the-Real-{person.number}"

    def enrol(self, people):
        super().enrol(people)
        rows = [[one.email, self.login(one), 70000 + one.number, "A Nickname"] for one in people]
        header = ["identifier", "github_username", "github_id", "name"]
        self.room.course("roster", self.room.write("classroom_roster.csv", table([header, *rows])))

    def collect(self, name, hand_ins):
        clones = self.room.inbox / f"set-{name}-submissions"
        rows = [["github_username", "roster_identifier", "student_repository_name", "group_name"]]
        for one in latest(hand_ins):
            own = one.team.lower().replace(" ", "-") or self.login(one.people[0])
            (repository := clones / f"set-{name}-{own}").joinpath(".git").mkdir(parents=True, exist_ok=True)
            shutil.unpack_archive(write_zip(self.room.root.parent / "scratch.zip", one.files), repository)
            rows += [[self.login(member), member.email, repository.name, one.team] for member in one.people]
        self.grade(name, clones)
        if any(one.team for one in hand_ins):
            self.room.course("teams", name, self.room.write("grades.csv", table(rows)))
        times = [[self.login(one.people[-1]), one.utc.isoformat()] for one in latest(hand_ins)]
        self.room.course("times", name, self.room.write("pushes.csv", table([["login", "time"], *times])))


class Gradescope(Campus):
    def collect(self, name, hand_ins):
        header = ["First Name", "Last Name", "SID", "Email", "Total Score", "Max Points", "Status", "Submission ID"]
        rows, own = [[*header, "Submission Time"]], {member: one for one in hand_ins for member in one.people}
        for person in self.people:
            rows.append([person.first, person.last, person.id * (person.number % 2), person.email])
            if one := own.get(person):
                time = f"{one.time.replace(tzinfo=ZONE):%Y-%m-%d %H:%M:%S %z}"
                rows[-1] += [float(one.points), float(self.maximum[name]), "Graded", one.number, time]
            else:
                rows[-1] += ["", float(self.maximum[name]), "Missing"]
        self.room.course("scores", name, self.room.write("scores.csv", table(rows)))

    def regrade(self, name, hand_ins):
        self.room.course("release", name)
        self.collect(name, hand_ins)


class Nbgrader(Campus):
    def collect(self, name, hand_ins):
        for one in latest(hand_ins):
            folder = self.room.root / "submitted" / one.people[1 if one.team else 0].id / name
            shutil.rmtree(folder, ignore_errors=True)
            shutil.unpack_archive(write_zip(self.room.root.parent / "scratch.zip", one.files), folder)
            (folder / "timestamp.txt").write_text(f"{one.utc:%Y-%m-%d %H:%M:%S.%f} UTC", encoding="utf-8")
        self.type_teams(name, hand_ins)
        self.grade(name)


def version(time, *files):
    return {"submitted_at": f"{time:%Y-%m-%dT%H:%M:%SZ}", "attachments": [{"id": number} for number in files]}


def submission(user, versions, group="", **more):
    last = versions[-1] if versions else {"submitted_at": None, "workflow_state": "unsubmitted"}
    team = {"id": 7 if group else None, "name": group or None}
    return {"user_id": user, **last, "submission_history": versions or [last], "group": team, **more}


@contextmanager
def canvas_server(submissions, refusals=()):
    """Lists assignment 34 of course 12, at most 7 to a page. It first answers with each status of `refusals`."""
    refusals = list(refusals)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            address = urlsplit(self.path)
            query = parse_qs(address.query)
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                invalid = {"errors": [{"message": "Invalid access token."}]}
                return self.answer(401, invalid, {"WWW-Authenticate": 'Bearer realm="canvas-lms"'})
            if address.path != "/api/v1/courses/12/assignments/34/submissions":
                return self.answer(404, {"errors": [{"message": "The specified resource does not exist."}]})
            if refusals and (status := refusals.pop(0)):
                throttled = f"{status} Forbidden (Rate Limit Exceeded)" if status in (403, 429) else "<html>Oops"
                return self.answer(status, {"status": "unauthorized"} if status == 401 else throttled)
            start = int(query.get("page", ["bookmark:0"])[0].partition(":")[2])
            end, included = start + min(7, int(query.get("per_page", [10])[0])), query.get("include[]", [])
            hidden = {"submission_history", "group", "user"} - {*included}
            page = [{key: one[key] for key in one.keys() - hidden} for one in submissions[start:end]]
            rest = "".join(f"include%5B%5D={name}&" for name in included)
            following = f'<{server.site}{address.path}?{rest}page=bookmark:{end}&per_page=7>; rel="next"'
            return self.answer(200, page, {"link": following} if end < len(submissions) else {})

        def answer(self, status, body, headers=None):
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(data), **(headers or {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.site, server.requests = f"http://127.0.0.1:{server.server_port}", []
        server.address = f"{server.site}/courses/12/assignments/34"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
