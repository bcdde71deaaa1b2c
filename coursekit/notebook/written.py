"""Finding the written answers: by their ids or, where an editor dropped those, below their questions."""

import ast
import difflib
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from coursekit.notebook.cells import defined_names, parse_cell
from coursekit.notebook.saved import LONGEST_CELL, SavedCell, fingerprint
from coursekit.notebook.template import Template

TEXT_STUB = "YOUR ANSWER HERE"
LIKENESS_OF_A_PROMPT = 0.8


@dataclass(frozen=True)
class WrittenAnswer:
    text: str  # Empty when the stub is untouched.
    positions: tuple[int, ...]  # Of the cells that it came from.


def find_written(notebook: Sequence[SavedCell], template: Template) -> dict[str, WrittenAnswer]:
    """A question is left out when neither it nor its answer is in the notebook."""
    prompts = {
        name: position
        for name, question in template.questions.items()
        if (position := _find_prompt(notebook, question.prompt)) is not None
    }
    tagged = {
        name: [position for position, cell in enumerate(notebook) if name in (cell.grade_id, cell.cell_id)]
        for name in template.questions
    }
    answers, released = {}, _released_positions(notebook, template)
    for name, question in template.questions.items():
        # Also the answers to questions that have since been dropped.
        others = {at for at, cell in enumerate(notebook) if cell.grade_id} - {*tagged[name]}
        others |= {at for other, places in tagged.items() if other != name for at in places}
        ends, region = released | others | {*prompts.values()}, set(tagged[name])
        for position in [*tagged[name], *([prompts[name]] if name in prompts else [])]:
            while (position := position + 1) < len(notebook) and position not in ends and position not in region:
                region.add(position)
        texts = {at: notebook[at].source if at in tagged[name] else prose_of(notebook[at]) for at in sorted(region)}
        typed_in_prompt = _addition(notebook[prompts[name]].source, question.prompt) if name in prompts else ""
        if not _joined([typed_in_prompt, *texts.values()]):
            # With nothing else to read, any code there may be the answer: a comment, a calculation, a plot.
            texts |= {at: _as_code(notebook[at].source) for at in region if notebook[at].is_code}
        if region or typed_in_prompt:
            text = _joined([typed_in_prompt, *texts.values()])
            answers[name] = WrittenAnswer(text, tuple(at for at in texts if texts[at]))
    return answers


def stray_text(notebook: Sequence[SavedCell], template: Template, written: dict[str, WrittenAnswer]) -> list[int]:
    """The cells with the student's own words that belong to no question."""
    placed = _released_positions(notebook, template) | {at for answer in written.values() for at in answer.positions}
    return [at for at, cell in enumerate(notebook) if at not in placed and _joined([prose_of(cell)])]


def prose_of(cell: SavedCell) -> str:
    """The cell's text; of a code cell, only if it is nothing but words: comments, strings, or no Python at all."""
    if not cell.is_code or len(cell.source) > LONGEST_CELL:
        return cell.source
    parsed = parse_cell(cell.source)
    strings = [_string_in(node) for node in parsed.statements]
    if None in strings or (parsed.error and re.search(r"^\s*(def|class) ", cell.source, re.MULTILINE)):
        return ""
    comments = re.findall(r"^[ \t]*#+ ?(.*)", cell.source, re.MULTILINE)
    words = "\n".join([*comments, *(textwrap.dedent(text) for text in strings if text)])
    return cell.source if parsed.error else words or re.sub(r"\A\s*%%\w+", "", cell.source)


def _string_in(node: ast.stmt) -> str | None:
    match node:
        case ast.Expr(ast.Constant(str(text))) | ast.Expr(ast.Call(ast.Name("print"), [ast.Constant(str(text))])):
            return text.encode("utf-8", "replace").decode()
    return None


def _as_code(source: str) -> str:
    return f"~~~python\n{source}\n~~~" if _joined([source]) else ""


def _joined(texts: Sequence[str]) -> str:
    return "\n\n".join(filter(None, dict.fromkeys(text.replace(TEXT_STUB, "").strip() for text in texts)))


def _released_positions(notebook: Sequence[SavedCell], template: Template) -> set[int]:
    """A released cell's id is its fingerprint, which also tells an earlier release's text from the student's."""
    known = {*template.prose, *(fingerprint(cell.source) for cell in template.cells)}
    exercises = set(template.exercises)

    def is_released(cell: SavedCell) -> bool:
        if cell.grade_id in template.questions:
            return False
        if cell.grade_id in exercises or (own := fingerprint(cell.source)) in known or own == cell.cell_id:
            return True
        defined = defined_names(cell.source) if cell.is_code and len(cell.source) <= LONGEST_CELL else []
        return cell.is_code and bool(cell.cell_id in known or cell.grade_id or exercises.intersection(defined))

    return {position for position, cell in enumerate(notebook) if is_released(cell)}


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _find_prompt(notebook: Sequence[SavedCell], prompt: str) -> int | None:
    if holding := [at for at, cell in enumerate(notebook) if prompt.strip() in cell.source and not cell.is_code]:
        return next((at for at in holding if notebook[at].source == prompt), holding[0])
    wanted = _words(prompt)
    best, found = LIKENESS_OF_A_PROMPT, None
    for position, cell in enumerate(notebook):
        opening = _words(cell.source[: 2 * len(prompt)])[: len(wanted)]
        matcher = difflib.SequenceMatcher(None, opening, wanted, autojunk=False)
        if not cell.is_code and matcher.quick_ratio() > best and (likeness := matcher.ratio()) > best:
            best, found = likeness, position
    return found


def _addition(source: str, prompt: str) -> str:
    return source.replace(prompt.strip(), "").strip() if prompt.strip() in source else ""
