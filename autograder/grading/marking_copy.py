"""The released notebook with a student's answers and plots in it. Their own metadata never reaches nbgrader."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, Generic, TypeVar

import msgspec
from nbformat import NotebookNode, from_dict
from nbformat.v4.rwbase import rejoin_lines

from autograder.grading.harmless import LONGEST_TEXT, OutputFilter, harmless_markdown
from autograder.source.cells import grade_id, grading_metadata, is_answer, is_written
from autograder.store.files import Files
from autograder.store.records import CHECK_PREFIX, Attempt, Finding
from coursekit.errors import CourseError
from coursekit.loading.definitions import Definitions
from coursekit.loading.failures import shorten
from coursekit.notebook.cells import Cell
from coursekit.notebook.saved import SavedCell, fingerprint
from coursekit.notebook.written import WrittenAnswer, prose_of

ADDED = "added by the student"
MOST_ADDED = 200
# In a cell's metadata: the text before it was made harmless, and the question that an added cell stands beside.
TYPED, BESIDE = "as_typed", "beside"


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str]  # Lines, if Jupyter saved a copy of release 0.1.0.
    metadata: dict[str, Any]


class _WholeCell(_Cell):
    outputs: list[dict[str, Any]] = []
    attachments: dict[str, dict[str, Any]] = {}


Kind = TypeVar("Kind", bound=_Cell)


class _Copy(msgspec.Struct, Generic[Kind]):
    cells: list[Kind]


def is_added(cell: NotebookNode) -> bool:
    return ADDED in cell.metadata.get("tags", [])


def as_typed(cell: NotebookNode) -> str:
    return str(cell.metadata.get(TYPED, cell.source))


def read_marking_copy(
    files: Files, assignment: str, attempt: Attempt | None, outputs: bool = True
) -> list[NotebookNode]:
    """Without the outputs and pictures, a whole class is read in a moment."""
    assert attempt
    path = files.marking_copy(assignment, attempt.id)
    try:
        cells = msgspec.json.decode(path.read_bytes(), type=_Copy[_WholeCell] if outputs else _Copy[_Cell]).cells
    except (FileNotFoundError, msgspec.MsgspecError) as error:
        raise CourseError(
            f"{path} is missing or damaged. `course grade {assignment} --force` makes it again."
        ) from error
    wanted = [msgspec.structs.asdict(cell) for cell in cells if outputs or "nbgrader" in cell.metadata]
    return list(rejoin_lines(from_dict({"cells": wanted})).cells)


def _answer_sources(code: Sequence[Cell], exercises: Sequence[str]) -> dict[str, str]:
    """The cell that counts for each exercise."""
    definitions = Definitions(code)
    sources = {cell.id: cell.source for cell in code if cell.id in exercises}
    for name in exercises:
        answer = definitions.answer(name)
        if name in definitions.broken and (not answer or answer.is_untouched_stub):
            sources[name] = definitions.broken[name].source
        elif answer:
            sources[name] = answer.cell_source
    return sources


def marking_copy(
    released: NotebookNode,
    notebook: Sequence[SavedCell],
    code: Sequence[Cell],
    written: dict[str, WrittenAnswer],
    stray: Collection[int],
    findings: dict[str, Finding],
    modules: dict[str, bytes],
) -> bytes:
    cells = [dict(cell) for cell in released.cells]
    answers, kept = (
        _answer_sources(code, [grade_id(cell) for cell in released.cells if is_answer(cell)]),
        OutputFilter(),
    )
    added: dict[int, list[dict[str, Any]]] = defaultdict(list)
    places = {fingerprint(cell.source): place for place, cell in enumerate(released.cells) if not is_written(cell)}
    pasted = {name: bundle for saved in notebook for name, bundle in saved.attachments.items()}
    questions = {grade_id(cell): place for place, cell in enumerate(released.cells) if is_written(cell)}

    def text_cell(text: str, metadata: dict[str, Any]) -> dict[str, Any]:
        cell = {"source": harmless_markdown(text), "metadata": metadata | {TYPED: shorten(text, LONGEST_TEXT)}}
        pictures = kept.attachments(text, pasted)
        return {"cell_type": "markdown", **cell} | ({"attachments": pictures} if pictures else {})

    for place, cell in enumerate(released.cells):
        name = grade_id(cell)
        if is_answer(cell):
            cells[place]["source"] = shorten(answers.get(name, "# Not found in the notebook."), LONGEST_TEXT)
            places[fingerprint(answers.get(name, cell.source))] = place
        elif is_written(cell):
            answer = written.get(name, WrittenAnswer("", ()))
            cells[place] |= text_cell(answer.text, cell.metadata)
            cells[place]["source"] = cells[place]["source"] or f"*{findings[name].message}*"
        elif grading_metadata(cell).get("grade") and (finding := findings.get(name.removeprefix(CHECK_PREFIX))):
            cells[place]["outputs"] = [{"output_type": "stream", "name": "stdout", "text": finding.message}]
    for path, source in modules.items():
        added[0].append(_code_cell(shorten(f"# {path}\n{source.decode('utf-8', 'replace')}", LONGEST_TEXT), []))
    answered = {at: name for name, answer in written.items() for at in answer.positions}
    answered |= {
        at: name for at, saved in enumerate(notebook) for name in questions.keys() & {saved.grade_id, saved.cell_id}
    }
    asked = {place - 1: name for name, place in questions.items()}
    place, room, beside = 0, MOST_ADDED, ""
    for position, saved in enumerate(notebook):
        if (known := places.get(fingerprint(saved.source))) is not None:
            place, beside = known, asked.get(known, "")
        elif name := answered.get(position) or (answered.get(position + 1, "") if position in stray else ""):
            place, beside = questions[name], name  # The answer, or above it the question with something typed into it.
        if position in stray and (room := room - 1) >= 0:
            text = prose_of(saved)
            if beside:
                text = text.replace(released.cells[questions[beside] - 1].source, "").strip()
            if not beside or text not in written.get(beside, WrittenAnswer("", ())).text:
                added[place].append(text_cell(text, {BESIDE: beside}))
        elif saved.is_code and known is None and saved.source.strip() and (room := room - 1) >= 0:
            code_cell = _code_cell(shorten(saved.source, LONGEST_TEXT), kept.outputs(saved))
            added[place].append(code_cell | {"metadata": {BESIDE: beside}})
        elif (
            known is not None and "outputs" in cells[known] and not grading_metadata(released.cells[known]).get("grade")
        ):
            cells[known]["outputs"] = kept.outputs(saved) or cells[known]["outputs"]
    merged = []
    for place, cell in enumerate(cells):
        merged.append(cell)
        for number, extra in enumerate(added[place]):
            metadata = extra.get("metadata", {}) | {"tags": [ADDED]}
            merged.append(extra | {"id": f"added-{place}-{number}", "metadata": metadata})
    return msgspec.json.encode({**released, "cells": merged})


def _code_cell(source: str, outputs: list[NotebookNode]) -> dict[str, Any]:
    return {"cell_type": "code", "source": source, "outputs": outputs, "execution_count": None}
