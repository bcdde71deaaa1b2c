"""Which of a student's plots and printed results a question is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from nbformat import NotebookNode

from autograder.desk.likeness import relevance
from autograder.grading.marking_copy import BESIDE, is_added
from autograder.source.cells import grade_id, is_written

MOST_SHOWN = 3
JUST_ABOVE, IN_A_NAMED_SECTION = 0.15, 0.1  # Added to the likeness of their words.
HEADING = re.compile(r"(?m)^(#+) +(.*)")


@dataclass(frozen=True)
class Evidence:
    heading: str
    cell: NotebookNode


def evidence_for(question: str, words: str, cells: Sequence[NotebookNode]) -> list[Evidence]:
    """What the student put beside it, then the outputs whose cells best fit its words."""
    own = [Evidence("Their own cell", cell) for cell in cells if cell.metadata.get(BESIDE) == question and cell.outputs]
    released = [cell for cell in cells if not is_added(cell)]
    # Without the student's own text, so that the whole class shares one ranking.
    outline = tuple(
        (cell.cell_type, grade_id(cell), "" if grade_id(cell) else cell.source, is_written(cell)) for cell in released
    )
    ranked = [
        (score, heading, released[at])
        for score, heading, at in _ranked(question, words, outline)
        if released[at].outputs
    ]
    best = [Evidence(heading, cell) for score, heading, cell in ranked[:MOST_SHOWN] if score >= ranked[0][0] / 2]
    return own + best


@lru_cache(maxsize=64)
def _ranked(question: str, words: str, cells: tuple[tuple[str, str, str, bool], ...]) -> list[tuple[float, str, int]]:
    named = set(re.findall(r"(?i)\bsections? (\d+)", words))
    asked = next((at for at, cell in enumerate(cells) if cell[1] == question), len(cells))
    earlier = max((at for at, cell in enumerate(cells[:asked]) if cell[3]), default=0)
    candidates, texts, heading, section, above = [], [], "", "", ""
    for at, (kind, name, source, _) in enumerate(cells):
        if kind == "markdown":
            above = source
            for level, heading in HEADING.findall(source):
                section = heading if len(level) <= 2 else section
        elif not name:
            bonus = JUST_ABOVE * (max(earlier, asked - 5) < at < asked) + IN_A_NAMED_SECTION * (
                section.partition(".")[0] in named
            )
            candidates.append((bonus, heading, at))
            texts.append(f"{section} {heading} {heading} {above} {source}")
    scores = relevance(words, texts) if texts else []
    return sorted(
        ((score + bonus, *rest) for score, (bonus, *rest) in zip(scores, candidates, strict=True)), reverse=True
    )
