"""Marks for saved weights, measured by the assignment's `trained.py`. No student code is involved."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from autograder.store.files import digest
from autograder.store.records import Finding
from coursekit.errors import CourseError
from coursekit.judging.weights import credit, read_weights
from coursekit.spec import TrainedResult
from data_scripts.sources import DataUnavailable


@dataclass(frozen=True)
class Measured:
    finding: Finding
    figure: float | None = None
    suspicious: bool = False
    fault: str = ""


def not_measured(fault: str) -> Measured:
    return Measured(Finding(None, "Not marked yet, through a fault of the grader's.", fault), fault=fault)


class Measurer:
    def __init__(self, trained: TrainedResult | None, load_module: Callable[[], ModuleType]) -> None:
        self._trained, self._load_module = trained, load_module
        self._no_data = ""  # Remembered, so that a failed download is not tried for each student.

    def measure(self, data: bytes | None) -> Measured:
        if data is None:
            return Measured(Finding(0.0, "No weights were handed in.", answer="none"))
        try:
            return self._measure(data)
        except DataUnavailable as error:
            self._no_data = str(error)
            return not_measured(self._no_data)
        except CourseError as error:
            return Measured(Finding(0.0, str(error), answer=digest(data)[:12]))
        except Exception as error:
            return not_measured(f"trained.py failed: {type(error).__name__}: {error}")

    def _measure(self, data: bytes) -> Measured:
        trained = self._trained
        assert trained
        weights = read_weights(data, trained)
        if self._no_data:
            raise DataUnavailable(self._no_data)
        try:
            measure = self._load_module().measure
        except CourseError as error:
            raise RuntimeError(error) from error  # The course's fault, not the student's.
        with np.errstate(all="ignore"):
            figure = float(measure(weights))
        message = (
            f"{trained.measure[0].upper()}{trained.measure[1:]}: {figure:.4g}. "
            f"Full marks at {trained.full_marks_at:g}, none at {trained.no_marks_at:g}."
        )
        finding = Finding(credit(trained, figure), message, signature=(same := digest(data)[:12]), answer=same)
        if not math.isfinite(figure):
            return Measured(finding)
        higher_is_better = trained.full_marks_at > trained.no_marks_at
        return Measured(finding, figure, (figure > trained.suspicious_at) == higher_is_better)
