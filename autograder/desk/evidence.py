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
JUST_ABOVE, SECTION_IS_NAMED, HEADING_IS_NAMED = 0.15, 0.1, 0.15  # Added to the likeness of their words.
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
    best = [Evidence(heading, cell) for score, heading, cell in ranked[:MOST_SHOWN] if score >= 0.6 * ranked[0][0]]
    return own + best


@lru_cache(maxsize=64)
def _ranked(question: str, words: str, cells: tuple[tuple[str, str, str, bool], ...]) -> list[tuple[float, str, int]]:
    numbers, said = set(re.findall(r"(?i)\bsections? (\d+)", words)), _long_words(words)
    bonuses, headings, texts, heading, section, above = dict[int, float](), {}, [], "", "", ""
    recent: list[int] = []  # In this section, since the last question.
    for at, (kind, name, source, is_question) in enumerate(cells):
        if is_question:
            bonuses |= {one: bonuses[one] + JUST_ABOVE for one in recent[-2:] if name == question}
            recent = []
        elif kind == "markdown":
            above = source
            for level, heading in HEADING.findall(source):
                section, recent = (heading, []) if len(level) <= 2 else (section, recent)
        elif not name:
            title = _long_words(heading.rpartition(":")[2])
            bonuses[at] = SECTION_IS_NAMED * (section.partition(".")[0] in numbers)
            bonuses[at] += HEADING_IS_NAMED * bool(title and title <= said)
            headings[at] = heading
            recent.append(at)
            texts.append(f"{section} {heading} {above} {source}")
    scores = zip(relevance(words, texts), bonuses, strict=True)
    return sorted(((score + bonuses[at], headings[at], at) for score, at in scores), reverse=True)


def _long_words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))
