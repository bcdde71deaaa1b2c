"""How far marking has come, and how each marker marks."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean

from autograder.desk.answers import Answer


@dataclass(frozen=True)
class Share:
    count: int
    mean: float
    above_the_others: float | None


@dataclass(frozen=True)
class Progress:
    total: int
    left: int
    mean: float | None  # Of the marks that people gave.
    markers: dict[str, Share]


def progress_of(answers: Collection[Answer]) -> Progress:
    scores = defaultdict(list)
    for answer in answers:
        if answer.marker and answer.mark.score is not None:
            scores[answer.marker].append(answer.mark.score)
    markers = {}
    for marker, own in sorted(scores.items()):
        others = [score for other in scores if other != marker for score in scores[other]]
        markers[marker] = Share(len(own), fmean(own), fmean(own) - fmean(others) if others else None)
    everyone = [score for own in scores.values() for score in own]
    return Progress(
        len(answers), sum(one.mark.waits for one in answers), fmean(everyone) if everyone else None, markers
    )
