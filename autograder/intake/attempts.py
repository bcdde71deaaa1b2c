"""Taking uploads in as attempts, each with a copy of its files."""

from collections import ChainMap
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from autograder.intake.choosing import choose_files
from autograder.intake.hand_in_times import give_waiting_times
from autograder.intake.uploads import Upload
from autograder.store.database import Store
from autograder.store.files import digest
from autograder.store.records import Attempt, Sender
from autograder.store.term import GRADESCOPE, Teams
from coursekit.errors import CourseError
from coursekit.judging.key import Key


def take_in(store: Store, key: Key, uploads: Iterable[Upload]) -> set[str]:
    """Returns the ids of the attempts that the uploads are, new or not."""
    known, batch = store.attempts.all(key.assignment), store.last_batch(key.assignment) + 1
    last_at = {attempt.origin: attempt.id for attempt in sorted(known.values(), key=lambda attempt: attempt.batch)}
    taken: dict[str, Attempt] = {}
    named: dict[str, tuple[str, Sender] | None] = {}  # The team that each sender's upload names.
    for upload in uploads:
        named[upload.sender.handle] = None
        named |= {
            one.handle: (" & ".join(member.name or member.id for member in upload.team), one) for one in upload.team
        }
        attempt = _keep(store, key, upload, batch, ChainMap(taken, known))
        if earlier := known.get(attempt.id):
            # Seeing a file again does not make it later, unless it replaces another in the same place.
            replaces = last_at.get(attempt.origin, attempt.id) != attempt.id
            attempt = replace(attempt, batch=batch if replaces else earlier.batch, first_batch=earlier.first_batch)
        taken[attempt.id] = attempt
    with store.transaction():
        for attempt in taken.values():
            store.attempts.put(key.assignment, attempt.id, attempt)
        _keep_teams(store, key.assignment, named)
        give_waiting_times(store, key.assignment, seen=taken.keys())
    return set(taken)


def _keep_teams(store: Store, assignment: str, named: dict[str, tuple[str, Sender] | None]) -> None:
    """Only Gradescope's download names them."""
    before = [member for one in store.term.teams.about(assignment, GRADESCOPE)[-1:] for member in one.members]
    members = list(filter(None, ({sender.handle: (team, sender) for team, sender in before} | named).values()))
    if members != before:
        store.term.teams.add(assignment, GRADESCOPE, Teams(members))


def _keep(store: Store, key: Key, upload: Upload, batch: int, others: Mapping[str, Attempt]) -> Attempt:
    contents, repairs, refusal = dict[str, bytes](), list[str](), ""
    try:
        contents, repairs = choose_files(key, upload.files)
    except CourseError as error:
        refusal = str(error).encode("utf-8", "replace").decode()
    sender, files = upload.sender, {name: digest(data) for name, data in contents.items()}
    # The same upload has had the same id in every release, so it keeps its time and marks when it is graded again.
    identity = [sender.handle, sender.upload, upload.time and upload.time.isoformat(), refusal, *files.values()]
    attempt_id = digest(repr(identity).encode())[:20]
    if attempt_id in others and others[attempt_id].sender.identity != sender.identity:
        attempt_id = digest(repr([*identity, sender.identity]).encode())[:20]
    for name, data in contents.items():
        store.files.keep(store.files.attempt_folder(key.assignment, attempt_id) / name, data)
    origin = upload.origin.encode("utf-8", "replace").decode()
    return Attempt(
        attempt_id, sender, origin, batch, batch, files, upload.time, upload.unreadable_time, refusal, repairs
    )
