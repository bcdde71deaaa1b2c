"""GitHub Classroom: the names of its clones, its roster, and the grades.csv that tells who is in which team."""

import os
import re
from collections.abc import Sequence

from autograder.lms.interface import ClassList
from autograder.lms.tables import Table, cell, simplify
from autograder.lms.typed_list import unrounded
from autograder.store.records import NAMED, Person, Sender
from autograder.store.term import GITHUB

CLASS_LIST = "GitHub Classroom's roster"
LIST_PER_ASSIGNMENT = False
CLONES = "-submissions"  # Ends the name of the folder that `gh classroom clone` makes.
FEWEST_TO_SHARE_A_SLUG = 3


def senders_of(folder: str, repositories: Sequence[str], assignment: str) -> dict[str, Sender]:
    """Each is `<slug>-<login or team>`, and both may have dashes. Any other is named after its student."""
    shared = os.path.commonprefix([*repositories]).rpartition("-")[0] * (len(repositories) >= FEWEST_TO_SHARE_A_SLUG)
    slugs = [folder.removesuffix(CLONES), shared, assignment.replace("_", "-"), assignment]
    senders = {}
    for name in repositories:
        slug = next((slug for slug in slugs if slug and name.lower().startswith(f"{slug.lower()}-")), None)
        senders[name] = Sender(GITHUB, name[len(slug) + 1 :]) if slug else Sender(NAMED, name)
    return senders


def is_class_list(header: list[str], rows: list[list[str]]) -> bool:
    titles = set(map(simplify, header))
    return bool("githubusername" in titles and titles & {"identifier", "rosteridentifier"})


def read_class(table: Table) -> ClassList:
    """An identifier is whatever the instructor typed: an id, an address or a name. `name` is the student's to set."""
    found = ClassList([])
    for row in table.rows:
        identifier = unrounded(table, cell(row, table.column("rosteridentifier", "identifier")))
        handles = [f"{GITHUB}:{login}"] if (login := cell(row, table.column("githubusername"))) else []
        if simplify(identifier) and (login or not identifier.startswith("#")):
            name, email = identifier * bool(re.search("[ ,]", identifier)), identifier * ("@" in identifier)
            found.people.append(Person(identifier, name, email, handles))
        if login and (team := cell(row, table.column("groupname"))):
            found.teams[handles[0]] = team
    return found
