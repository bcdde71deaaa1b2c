"""The report's pairs of answers that are close to one another or to the solution, side by side."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from autograder.grading.marking_copy import read_marking_copy
from autograder.results.likeness import LONGEST_ANSWER, alike, runs_of
from autograder.results.totals import Submission
from autograder.source.cells import grade_id
from autograder.source.course import Course
from autograder.source.rubrics import without_rubric
from autograder.source.solution import Solution, solution_of
from autograder.store.database import Store

SOLUTION = "the published solution"
HIDDEN = re.compile(r"(?ms)^[^\n]*BEGIN SOLUTION.*?END SOLUTION[^\n]*$")
MOST_SHOWN, MOST_LISTED, MOST_ANSWERS = 30, 300, 6
Side = list[tuple[str, bool]]  # Stretches of an answer, and whether the other has them too.


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    score: float
    items: list[str]
    answers: dict[str, tuple[Side, Side]]  # Only of the pairs that are most alike.


def similar_answers(course: Course, store: Store, assignment: str, graded: Sequence[Submission]) -> list[Pair]:
    texts = {}
    for one in graded:
        cells = read_marking_copy(store.files, assignment, one.student.counting)
        answered = {mark.item.name for mark in one.marks if mark.finding.answer not in ("", "none")}
        name = f"{one.student.id} ({one.student.team})" if one.student.team else one.student.id
        texts[name] = {grade_id(cell): cell.source for cell in cells if grade_id(cell) in answered}
    return compare(solution_of(course, assignment), texts) if texts else []


def runs_by_item(solution: Solution, texts: Mapping[str, Mapping[str, str]]) -> dict[str, dict[str, set[str]]]:
    """Without what the handout gave."""
    given = {name: HIDDEN.sub("", source) for name, source in solution.answers.items()}
    given |= {name: question.prompt for name, question in solution.questions.items()}
    found = {}
    for item, text in given.items():
        is_code = item in solution.answers
        stub = runs_of(text, is_code).keys()
        own = {answers[item] for answers in texts.values() if item in answers}
        runs = {answer: runs_of(answer, is_code).keys() - stub for answer in own}
        found[item] = {name: runs[answers[item]] for name, answers in texts.items() if item in answers}
    return found


def model_answers(solution: Solution) -> dict[str, str]:
    code = {name: re.sub(r"(?m)^.*(BEGIN|END) SOLUTION.*\n?", "", text) for name, text in solution.answers.items()}
    return code | {name: without_rubric(rubric.model_answer) for name, rubric in solution.rubrics.items()}


def compare(solution: Solution, texts: Mapping[str, Mapping[str, str]]) -> list[Pair]:
    """`texts` has each hand-in's answers, by item."""
    texts = {**texts, SOLUTION: model_answers(solution)}
    runs = runs_by_item(solution, texts)
    found = alike(runs)
    # Two who are each close to the solution are close to each other, which says nothing more.
    copied = {one.first: {*one.items} for one in found if one.second == SOLUTION}
    found = [one for one in found if not {*one.items} <= copied.get(one.first, set()) & copied.get(one.second, set())]
    pairs = []
    for place, one in enumerate(found[:MOST_LISTED]):
        answers = {}
        telling = sorted(one.items, key=lambda item: -len(runs[item][one.first] & runs[item][one.second]))
        for item in telling[:MOST_ANSWERS] if place < MOST_SHOWN else []:
            shared, is_code = runs[item][one.first] & runs[item][one.second], item in solution.answers
            answers[item] = (
                _side(texts[one.first][item], is_code, shared),
                _side(texts[one.second][item], is_code, shared),
            )
        pairs.append(Pair(one.first, one.second, one.score, one.items, answers))
    return pairs


def _side(text: str, is_code: bool, shared: Collection[str]) -> Side:
    text, runs = text[:LONGEST_ANSWER], runs_of(text, is_code)
    marked = [False] * len(text)
    for start, end in {span for run in shared for span in runs[run]}:
        marked[start:end] = [True] * (end - start)
    for gap in re.finditer(r"(?<=\S)[ ,.;:'’-]+(?=\S)", text):
        if marked[gap.start() - 1] and marked[gap.end()]:
            marked[gap.start() : gap.end()] = [True] * len(gap[0])
    stretches = groupby(zip(text, marked, strict=True), key=lambda pair: pair[1])
    return [("".join(letter for letter, _ in letters), is_shared) for is_shared, letters in stretches]
