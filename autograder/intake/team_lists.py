"""`course teams`: take in a file that says who works with whom."""

from collections.abc import Sequence
from pathlib import Path

from autograder.intake.class_lists import import_class_list
from autograder.intake.hand_in_times import give_waiting_times
from autograder.intake.roster import Roster
from autograder.intake.teams import member_id
from autograder.lms.systems import CLASS_LISTS, system_of
from autograder.lms.tables import read_table, simplify
from autograder.lms.typed_list import is_teams_header, read_teams
from autograder.store.database import Store
from autograder.store.records import MOODLE, NAMED
from autograder.store.term import GITHUB, Teams
from coursekit.errors import CourseError

LARGEST_TEAM = 12  # Anything larger is more likely a section or a tutorial group.


def import_teams(store: Store, assignments: Sequence[str], assignment: str, path: Path) -> None:
    """A file replaces the one before it."""
    wanted = "'team' and 'id', or 'member 1', 'member 2'"
    table = read_table(path, lambda row, below: is_teams_header(row) or bool(system_of(row, below)), wanted)
    if (system := system_of(table.header, table.rows)) in (MOODLE, GITHUB):
        if not CLASS_LISTS[str(system)].read_class(table).teams:
            raise CourseError(f"{path} names no teams.")
        import_class_list(store, assignments, path, assignment)
        return
    if not is_teams_header(table.header) or not (members := read_teams(table)):
        raise CourseError(f"{path} names no teams. It needs the columns {wanted}.")
    # "Team 1" and "team 1" are one team.
    spellings = {simplify(team) or team: team for team, _ in reversed(members)}
    members = [(spellings[simplify(team) or team], member) for team, member in members]
    roster, team_of = Roster(store), dict[str, str]()
    for team, member in members:
        if (name := member_id(roster, member, assignment)) is None:
            raise CourseError(
                f"{path}: {member.name or member.id} of {team} is not on the roster. Nothing was changed."
            )
        if team_of.setdefault(name, team) != team:
            raise CourseError(f"{path}: {name} is in both {team_of[name]} and {team}. Nothing was changed.")
        if list(team_of.values()).count(team) > LARGEST_TEAM:
            raise CourseError(f"{path}: {team} has more than {LARGEST_TEAM} members, who would all get one mark.")
    with store.transaction():
        store.term.teams.add(assignment, NAMED, Teams(members))
        give_waiting_times(store, assignment)


def dissolve_teams(store: Store, assignment: str) -> None:
    with store.transaction():
        for system in store.term.teams.all(assignment):
            store.term.teams.add(assignment, system, Teams([]))
