"""Taking uploads in as attempts, each with a copy of its files."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from autograder.intake.hand_in_times import give_waiting_times
from autograder.intake.unpacking import Unpacker
from autograder.intake.uploads import Upload
from autograder.store.database import Store
from autograder.store.records import Attempt, Sender
from autograder.store.term import GRADESCOPE, Teams
from autograder.workers import each_here, processes_for


def take_in(store: Store, unpacker: Unpacker, uploads: Sequence[Upload], cores: int) -> set[str]:
    """Returns the ids of the attempts that the uploads are, new or not."""
    assignment = unpacker.key.assignment
    known, batch = store.attempts.all(assignment), store.last_batch(assignment) + 1
    last_at = {attempt.origin: attempt.id for attempt in sorted(known.values(), key=lambda attempt: attempt.batch)}
    taken: dict[str, Attempt] = {}
    named: dict[str, tuple[str, Sender] | None] = {}  # The team that each sender's upload names.
    for upload, attempt in zip(uploads, _unpack_all(unpacker, uploads, [*known.values()], cores), strict=True):
        named[upload.sender.handle] = None
        named |= {
            one.handle: (" & ".join(member.name or member.id for member in upload.team), one) for one in upload.team
        }
        if (same := taken.get(attempt.id) or known.get(attempt.id)) and same.sender.identity != upload.sender.identity:
            attempt = unpacker.unpack((upload, []), is_a_namesake=True)
        attempt = replace(attempt, batch=batch, first_batch=batch)
        if earlier := known.get(attempt.id):
            # Seeing a file again does not make it later, unless it replaces another in the same place.
            replaces = last_at.get(attempt.origin, attempt.id) != attempt.id
            attempt = replace(attempt, batch=batch if replaces else earlier.batch, first_batch=earlier.first_batch)
        taken[attempt.id] = attempt
    with store.transaction():
        for attempt in taken.values():
            store.attempts.put(assignment, attempt.id, attempt)
        _keep_teams(store, assignment, named)
        give_waiting_times(store, assignment, seen=taken.keys())
    return set(taken)


def _unpack_all(unpacker: Unpacker, uploads: Sequence[Upload], known: list[Attempt], cores: int) -> list[Attempt]:
    """On this machine, which has both the uploads and the store."""
    by_sender = defaultdict(list)
    for attempt in known:
        by_sender[attempt.sender.identity].append(attempt)
    pieces, many = [(one, by_sender[one.sender.identity]) for one in uploads], processes_for(cores, len(uploads))
    unpacked = each_here(Unpacker.unpack, unpacker, pieces, many or cores, in_processes=bool(many))
    found = {id(piece): attempt for piece, attempt in unpacked}
    return [found[id(piece)] for piece in pieces]


def _keep_teams(store: Store, assignment: str, named: dict[str, tuple[str, Sender] | None]) -> None:
    """Only Gradescope's download names them."""
    before = [member for one in store.term.teams.about(assignment, GRADESCOPE)[-1:] for member in one.members]
    members = list(filter(None, ({sender.handle: (team, sender) for team, sender in before} | named).values()))
    if members != before:
        store.term.teams.add(assignment, GRADESCOPE, Teams(members))
