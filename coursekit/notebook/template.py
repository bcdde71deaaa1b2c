"""A notebook as it was released: what a student's own cells are told apart from."""

from dataclasses import dataclass

from coursekit.notebook.cells import ANSWER, Cell


@dataclass(frozen=True)
class Question:
    points: float
    prompt: str


@dataclass(frozen=True)
class Template:
    cells: list[Cell]  # The code cells.
    prose: list[str]  # Fingerprints of the text cells.
    questions: dict[str, Question]

    @property
    def exercises(self) -> list[str]:
        return [cell.id for cell in self.cells if cell.role == ANSWER]
