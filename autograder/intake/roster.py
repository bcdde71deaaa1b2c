"""The class list, and which of its students sent a file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from autograder.lms.tables import simplify
from autograder.store.database import Store
from autograder.store.records import CANVAS, MOODLE, NAMED, Person, Sender
from autograder.store.term import BLACKBOARD, BRIGHTSPACE, GITHUB, GRADESCOPE
from coursekit.errors import CourseError

BY_USERNAME = (BLACKBOARD, GITHUB, GRADESCOPE)  # Their senders bear an id that a typed list may have too.


class Roster:
    def __init__(self, store: Store) -> None:
        self._store, self.people = store, store.people.all()
        self._by_handle: dict[str, set[str]] = defaultdict(set)
        self._by_name: dict[str, set[str]] = defaultdict(set)
        for person in self.people.values():
            self._index(person)

    def find(self, text: str) -> Person | None:
        """By any id that belongs to one student alone."""
        holders = (self._holder(f"{system}:{text}") for system in (NAMED, CANVAS, *BY_USERNAME))
        return self.people.get(text) or next(filter(None, holders), None) or self._holder(text)

    def match(self, sender: Sender, assignment: str) -> Person | None:
        if sender.system == NAMED:
            undecorated = re.sub(rf"[-_ ]*{assignment}[-_ ]*", "", sender.id, flags=re.IGNORECASE)
            return self.find(sender.id) or self.find(undecorated)
        if person := self.account_holder(sender):
            return person
        if sender.system in BY_USERNAME and (people := self._bearers(sender)):
            return people[0] if len(people) == 1 else None
        if sender.readings and any(self._holder(f"{CANVAS}:{number}") for _, number in sender.readings):
            return None
        if sender.system == BRIGHTSPACE and (person := self._by_id_and_name(sender.name)):
            return person
        # The roster lacks the LMS's ids. The LMS vouches for the name; the file's name can only settle a tie.
        namesakes = [self.people[name] for name in self._by_name.get(_letters(sender.name), ())]
        fitting = [one for one in namesakes if _same_name(one.name, sender.name) and not _has_other_id(one, sender)]
        if len(fitting) > 1:
            fitting = [one for one in fitting if one is self.find(sender.claimed_id)]
        return fitting[0] if fitting else None

    def account_holder(self, sender: Sender) -> Person | None:
        """The student whose number in the LMS this is, where it surely is a student's."""
        holder = self._holder(sender.handle)
        if sender.system in BY_USERNAME:
            return None if sender.readings else holder
        if sender.system == MOODLE:
            return holder if holder and _is_own_folder(holder, sender.name) else None
        holders = [(name, number, self._holder(f"{CANVAS}:{number}")) for name, number in sender.readings]
        if named := [person for name, _, person in holders if person and _same_name(person.name, name)]:
            return named[0]
        rivals = [person for name, _, person in holders if person and len(name) > len(sender.name)]
        return None if rivals else holder

    def add(self, people: Iterable[Person]) -> int:
        """Returns how many are new. Someone already known keeps their id, and gains the further ones."""
        before = set(self.people)
        people = list(people)
        names = Counter(_letters(person.name) for person in people)
        for person in people:
            known = self._same_person(person)
            if not known and names[_letters(person.name)] == 1:
                known = self._only_namesake(person, before)
            if known:
                handles = {
                    *known.handles,
                    *person.handles,
                    *([f"{NAMED}:{person.id}"] if person.id != known.id else []),
                }
                folders = sorted({*known.folder_names, *person.folder_names})
                person = Person(
                    known.id, person.name or known.name, person.email or known.email, sorted(handles), folders
                )
            elif person.id in self.people:
                raise CourseError(
                    f"The id {person.id} belongs to both {self.people[person.id].name} and {person.name}."
                )
            self.save(person)
        return len(self.people) - len(before)

    def save(self, person: Person) -> None:
        self.people[person.id] = person
        self._index(person)
        self._store.people.put("", person.id, person)

    def _bearers(self, sender: Sender) -> list[Person]:
        """Everyone whom the sender's id could mean. Gradescope vouches for an address as well."""
        ids = {sender.id, *(name for _, name in sender.readings), *[sender.claimed_id] * (sender.system == GRADESCOPE)}
        holders = [one for name in ids if (one := self._holder(f"{sender.system}:{name}"))]
        others = [one for name in ids if (one := self.find(name)) and not _has_other_id(one, sender)]
        return list({one.id: one for one in holders or others}.values())

    def _by_id_and_name(self, text: str) -> Person | None:
        """Some sites show a username or an id before the name, or after it."""
        words = text.split()
        for word, rest in [(words[0], words[1:]), (words[-1], words[:-1])] if words else []:
            if (person := self.find(word.strip("()[],"))) and (
                not person.name or _same_name(person.name, " ".join(rest))
            ):
                return person if person.name or not word.isalpha() else None
        return None

    def _same_person(self, person: Person) -> Person | None:
        for handle in [*person.handles, f"{NAMED}:{person.email}"]:
            if holder := self._holder(handle):
                return holder
        other = self.people.get(person.id) or self._holder(f"{NAMED}:{person.id}")
        # An LMS's own number may equal someone else's student number.
        is_lms_number = {f"{CANVAS}:{person.id}", f"{MOODLE}:{person.id}"} & {*person.handles}
        return None if other and is_lms_number and other.name and not _same_name(other.name, person.name) else other

    def _only_namesake(self, person: Person, among: set[str]) -> Person | None:
        """Some lists have no student ids, so they join a typed list by name where nothing contradicts that."""
        namesakes = self._by_name.get(_letters(person.name), set())
        if len(namesakes) != 1 or not namesakes <= among:
            return None
        other = self.people[min(namesakes)]
        from_worksheet = any(handle.startswith(MOODLE) for handle in person.handles + other.handles)
        lacks_ids = from_worksheet or person.id == person.name or other.id == other.name
        agree = _same_name(other.name, person.name) and not (other.email and person.email)
        return other if lacks_ids and agree else None

    def _index(self, person: Person) -> None:
        names = filter(None, [person.id, person.email, person.email.partition("@")[0]])
        for handle in [*person.handles, *(f"{NAMED}:{name}" for name in names)]:
            self._by_handle[handle.casefold()].add(person.id)
        if person.name:
            self._by_name[_letters(person.name)].add(person.id)

    def _holder(self, handle: str) -> Person | None:
        holders = self._by_handle.get(handle.casefold(), set())
        return self.people[min(holders)] if len(holders) == 1 else None


def _letters(name: str) -> str:
    """The same for "Doe, Jane", "Jane Doe" and Canvas's "doejane"."""
    return "".join(sorted(simplify(name)))


def _same_name(name: str, spelled: str) -> bool:
    parts = [simplify(part) for part in re.split(r"[\s,]+", name)]
    return bool(name) and _letters(name) == _letters(spelled) and all(part in simplify(spelled) for part in parts)


def _is_own_folder(person: Person, folder_name: str) -> bool:
    """A group's folder looks just like a participant's, and its number may be anyone's. Older ones end in a name."""
    spellings = {folder_name, *(folder_name[dash.end() :] for dash in re.finditer("-", folder_name))}
    return any(_same_name(name, spelled) for name in [person.name, *person.folder_names] for spelled in spellings)


def _has_other_id(person: Person, sender: Sender) -> bool:
    """Moodle numbers participants anew for each assignment. On these, a student has one account for good."""
    is_lasting = sender.system in (CANVAS, BLACKBOARD, GITHUB)
    return is_lasting and any(handle.startswith(f"{sender.system}:") for handle in person.handles)
