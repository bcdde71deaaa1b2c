"""Finding the pairs of answers that are close, and the stretches that they share."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby

from autograder.releasing.solution_text import SolutionText
from autograder.results.likeness import LONGEST_ANSWER, alike, places_of, runs_of
from autograder.source.rubrics import without_rubric
from autograder.store.records import Pair, Side

SOLUTION = "the published solution"
HIDDEN = re.compile(r"(?ms)^[^\n]*BEGIN SOLUTION.*?END SOLUTION[^\n]*$")
MOST_SHOWN, MOST_LISTED, MOST_ANSWERS = 30, 300, 6


def own_runs(solution: SolutionText, item: str, texts: Iterable[str]) -> dict[str, set[int]]:
    """Of each of these answers, without what the handout gave."""
    is_code = item in solution.answers
    given = runs_of(HIDDEN.sub("", solution.answers[item]) if is_code else solution.questions[item].prompt, is_code)
    return {text: runs_of(text, is_code) - given for text in {*texts}}


def runs_by_item(
    solution: SolutionText, texts: Mapping[str, Mapping[str, str]]
) -> Iterator[tuple[str, dict[str, set[int]]]]:
    for item in [*solution.answers, *solution.questions]:
        answers = {name: own[item] for name, own in texts.items() if item in own}
        runs = own_runs(solution, item, answers.values())
        yield item, {name: runs[text] for name, text in answers.items()}


def model_answers(solution: SolutionText) -> dict[str, str]:
    code = {name: re.sub(r"(?m)^.*(BEGIN|END) SOLUTION.*\n?", "", text) for name, text in solution.answers.items()}
    return code | {name: without_rubric(rubric.model_answer) for name, rubric in solution.rubrics.items()}


def compare(solution: SolutionText, texts: Mapping[str, Mapping[str, str]]) -> list[Pair]:
    """`texts` has each hand-in's answers, by item."""
    texts = {**texts, SOLUTION: model_answers(solution)}
    found = alike(runs_by_item(solution, texts))
    # Two who are each close to the solution are close to each other, which says nothing more.
    copied = {one.first: {*one.items} for one in found if one.second == SOLUTION}
    found = [one for one in found if not {*one.items} <= copied.get(one.first, set()) & copied.get(one.second, set())]
    pairs = []
    for place, one in enumerate(found[:MOST_LISTED]):
        both = {item: (texts[one.first][item], texts[one.second][item]) for item in one.items if place < MOST_SHOWN}
        shared = {item: set.intersection(*own_runs(solution, item, two).values()) for item, two in both.items()}
        answers = {}
        for item in sorted(shared, key=lambda item: -len(shared[item]))[:MOST_ANSWERS]:
            first, second = (_side(text, item in solution.answers, shared[item]) for text in both[item])
            answers[item] = first, second
        pairs.append(Pair(one.first, one.second, one.score, one.items, answers))
    return pairs


def _side(text: str, is_code: bool, shared: Collection[int]) -> Side:
    text = text[:LONGEST_ANSWER]
    marked = [False] * len(text)
    for start, end in places_of(text, is_code, shared):
        marked[start:end] = [True] * (end - start)
    for gap in re.finditer(r"(?<=\S)[ ,.;:'’-]+(?=\S)", text):
        if marked[gap.start() - 1] and marked[gap.end()]:
            marked[gap.start() : gap.end()] = [True] * len(gap[0])
    stretches = groupby(zip(text, marked, strict=True), key=lambda pair: pair[1])
    return [("".join(letter for letter, _ in letters), is_shared) for is_shared, letters in stretches]
