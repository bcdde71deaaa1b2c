"""Wrong answers to an exercise, grouped so that one comment or one override can serve several."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from autograder.desk.answers import Answer
from autograder.store.records import TRAINED


@dataclass(frozen=True)
class Group:
    kind: str
    title: str
    answers: list[Answer]

    @property
    def waiting(self) -> int:
        return sum(answer.mark.waits for answer in self.answers)


def groups_of(answers: Iterable[Answer]) -> list[Group]:
    """Those that need a person come first, and then the largest."""
    members, titles = defaultdict(list), {}
    for answer in sorted(answers, key=lambda answer: answer.key):
        finding = answer.mark.finding
        if finding.credit == 1 and not (answer.mark.waits or answer.marker or answer.mark.comment):
            continue
        said = (finding.detail or finding.message).partition("\n")[0]
        if finding.credit is None:
            kind, shared, title = "The grader cannot decide", said, said
        elif answer.mark.item.kind == TRAINED and finding.signature:
            kind, shared, title = "Measured", "", "Weights that fall short of full marks"
        elif finding.mistake:
            kind, shared, title = "A known mistake", finding.mistake, finding.mistake
        elif finding.hint:
            kind, shared, title = "The same diagnosis", finding.hint, finding.hint
        else:
            kind, shared, title = "The same outcome", finding.signature or said, said
        members[kind, shared].append(answer)
        titles[kind, shared] = title
    groups = [Group(group[0], titles[group], found) for group, found in members.items()]
    return sorted(groups, key=lambda group: (not group.waiting, -len(group.answers), group.title))
