"""Filling in a notebook's text: its edition's wording, the numbers of its parts, and their points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from jinja2 import Environment, StrictUndefined, TemplateError
from nbformat import NotebookNode

from autograder.source.cells import grade_id, grading_metadata, is_answer, is_written
from autograder.store.records import CHECK_PREFIX
from coursekit.notebook.editions import EDITIONS
from coursekit.spec import TRAINED_RESULT

# Jinja's usual braces are everywhere in TeX.
TEXT = Environment("<%", "%>", "<%=", "%>", "<%#", "%>", undefined=StrictUndefined)


class TextSlip(Exception):
    """Its arguments are the cause, and a line of the cell."""


@dataclass
class Section:
    title: str
    items: list[str] = field(default_factory=list)


class Numbering:
    def __init__(self, cells: Sequence[NotebookNode], edition: str, is_extra: Callable[[str], bool]) -> None:
        """`is_extra` is asked only where the text needs it, since it takes importing the frameworks."""
        self._is_extra, self._editions = is_extra, {name: name == edition for name in EDITIONS}
        self._exercises = [grade_id(cell) for cell in cells if is_answer(cell)]
        self._questions = [grade_id(cell) for cell in cells if is_written(cell)]
        self._points: dict[str, float] = {}
        self._sections = [Section("")]
        finding: dict[str, Any] = dict.fromkeys(("exercise", "question", "number", "points", "contents"), lambda *_: 0)
        finding["section"] = lambda title: self._sections.append(Section(title))
        for cell in cells:
            self._render(cell, finding)
            if grading_metadata(cell).get("grade"):
                name = grade_id(cell) if is_written(cell) else grade_id(cell).removeprefix(CHECK_PREFIX)
                self._points[name] = float(grading_metadata(cell).get("points", 0))
                self._sections[-1].items.append(name)

    def text_of(self, cell: NotebookNode) -> str:
        names: dict[str, Any] = {
            "section": lambda title: f"{self._number(title)}. {title}",
            "exercise": self._exercise,
            "question": self._question,
            "number": self._number,
            "points": lambda name: f"{self._points_of(name):g}",
        }
        return self._render(cell, names | ({"contents": self._contents()} if "contents" in cell.source else {}))

    def _render(self, cell: NotebookNode, names: dict[str, Any]) -> str:
        if cell.cell_type != "markdown" or "<%" not in cell.source:
            return str(cell.source)
        try:
            return TEXT.from_string(cell.source).render(names | self._editions)
        except (TemplateError, TypeError) as error:
            lines = cell.source.splitlines()
            first = next(line for line in lines if "<%" in line)
            named = [line for line in lines if "<%" in line and str(error).partition("' ")[0].strip("'") in line]
            line = lines[error.lineno - 1] if hasattr(error, "lineno") else next(iter(named), first)
            raise TextSlip(str(error), line) from error

    def _number(self, name: str) -> int:
        for names in (self._exercises, self._questions, [section.title for section in self._sections[1:]]):
            if name in names:
                return names.index(name) + 1
        raise TemplateError(f"'{name}' is no exercise, question or section of this edition")

    def _points_of(self, name: str) -> float:
        if name not in self._points:
            raise TemplateError(f"'{name}' has no points in this edition")
        return self._points[name]

    def _worth(self, name: str) -> str:
        points = self._points_of(name)
        return f"**{points:g} point{'s' * (points != 1)}**"

    def _exercise(self, name: str, difficulty: str, minutes: int) -> str:
        facts = [self._worth(name), *["extra credit"] * self._is_extra(name), difficulty, f"about {minutes} minutes"]
        return f"Exercise {self._number(name)}: `{name}`\n\n{' · '.join(facts)}"

    def _question(self, name: str, title: str, length: str) -> str:
        return f"Written question {self._number(name)}: {title}\n\n{self._worth(name)} · {length}"

    def _contents(self) -> str:
        rows = ["| Part | You write | Points |", "| --- | --- | --- |"]
        for number, section in enumerate(self._sections):
            code = ", ".join(f"`{name}`" for name in section.items if name in self._exercises)
            asked = [str(self._number(name)) for name in section.items if name in self._questions]
            questions = f"question{'s' * (len(asked) > 1)} {', '.join(asked)}" * bool(asked)
            work = "; ".join(filter(None, [code, questions, "trained weights" * (TRAINED_RESULT in section.items)]))
            if number or work:
                title = f"{number}. {section.title}" if number else "First"
                rows.append(f"| {title} | {work[:1].upper() + work[1:] or 'Nothing'} | {self._total(section.items)} |")
        return "\n".join([*rows, f"| In all | | {self._total(list(self._points))} |"])

    def _total(self, names: list[str]) -> str:
        core, extra = (sum(self._points[one] for one in names if self._is_extra(one) == kind) for kind in (False, True))
        return " + ".join([*[f"{core:g}"] * bool(core), *[f"{extra:g} extra"] * bool(extra)])
