"""Who works with whom on an assignment, as the LMS or a file of teams says."""

from collections import defaultdict
from collections.abc import Sequence

from autograder.intake.roster import Roster
from autograder.lms.tables import simplify
from autograder.store.database import Store
from autograder.store.records import CANVAS, MOODLE, NAMED, Person, Sender


def teams_of(
    store: Store, roster: Roster, assignment: str, senders: Sequence[Sender], owners: dict[str, Person | None]
) -> dict[str, list[str]]:
    """The ids of each team's members. A sender that is nobody, and bears a team's name, becomes that team's."""
    logs, team_of = store.term.teams.all(assignment), dict[str, str]()
    for system in sorted(logs, key=lambda system: system == NAMED):  # The staff's file has the last word.
        listed = {name: team for team, one in logs[system][-1].members if (name := member_id(roster, one, assignment))}
        if system == MOODLE:
            # It puts all who have no group into one. So a group is a team only if a folder bears its name.
            names = {simplify(team): team for team in listed.values()}
            active = {_named(one, names) for one in senders if one.system == MOODLE and not owners[one.identity]}
            listed = {name: team for name, team in listed.items() if team in active}
        team_of |= listed
    teams = defaultdict(list)
    for name, team in sorted(team_of.items()):
        teams[team].append(name)
    names = {simplify(team): team for team in teams}
    for sender in senders:
        is_nobody = not owners[sender.identity] and (roster.people or sender.id not in team_of)
        if is_nobody and (team := _named(sender, names)):
            owners[sender.identity] = Person(teams[team][0])
    return dict(teams)


def member_id(roster: Roster, member: Sender, assignment: str) -> str | None:
    if not roster.people:
        return member.id
    person = roster.match(member, assignment) or (roster.find(member.claimed_id) if member.system == CANVAS else None)
    return person.id if person else None


def _named(sender: Sender, teams: dict[str, str]) -> str:
    """Brightspace may add who sent it to the team's name. An LMS's number is never a team's name."""
    spellings = [sender.name, *sender.name.split(" - "), *(name for _, name in sender.readings if not name.isdigit())]
    spellings += [sender.id] if sender.system == NAMED or not sender.id.isdigit() else []
    return next((teams[name] for name in map(simplify, spellings) if name and name in teams), "")
