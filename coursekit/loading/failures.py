"""Why an answer gave no result, in the student's terms."""

import errno
import re
import traceback
from dataclasses import dataclass

from coursekit.notebook.cells import FILE_PREFIX
from coursekit.spec import RuleBroken

NOT_WRITTEN = "not written"
RULE = "rule"
LIMIT = "limit"
LACKING = "lacking"  # It needs what this machine or the sandbox does not have, and may well be right.
LONGEST_MESSAGE = 700

# AutoGraph reports the student's line inside its message.
AUTOGRAPH_PLACE = re.compile(rf'File "{FILE_PREFIX}\w+>", line (\d+), in (\S+).*\n\s*(.*)')
# TensorFlow puts a whole stack before the cause of an error in a graph.
GRAPH_STACK = re.compile(
    r'(?m)^(?: *File "|Detected at node|Graph execution error|\s*\[\[).*\n*|^\n|\{\{function_node \S+\}\} ?'
)
OUT_OF_MEMORY = re.compile(r"can't allocate memory|Cannot allocate memory|OOM when allocating|bad_alloc")
NO_ACCELERATOR = re.compile(r"CUDA|NVIDIA driver|\bmps\b|\bMPS\b|device:GPU")


@dataclass(frozen=True)
class Failure:
    kind: str  # An exception's class, or NOT_WRITTEN, RULE, LIMIT or LACKING.
    message: str


class LimitReached(BaseException):
    """Not an Exception, so that an answer's `except Exception` does not swallow it."""


def shorten(text: str, limit: int = LONGEST_MESSAGE) -> str:
    text = text if len(text) <= limit else text[: limit - 1] + "…"
    return text.encode("utf-8", "replace").decode("utf-8")  # Lone surrogates cannot be stored.


def failure_of(error: BaseException) -> Failure:
    kind, text = type(error).__name__, str(error)
    if isinstance(error, RuleBroken):
        return Failure(RULE, shorten(text))
    place = _student_line(error)
    if isinstance(error, NotImplementedError) and re.search(r"raise NotImplementedError", place):
        return Failure(NOT_WRITTEN, "Not written yet: replace `raise NotImplementedError` with your code.")
    if isinstance(error, LimitReached):
        return Failure(LIMIT, f"{text}{place}")
    if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(text):
        return Failure(LIMIT, f"Your answer ran out of memory. Does an array or a list grow without end?{place}")
    if isinstance(error, OSError) and error.errno == errno.EFBIG:
        return Failure(LIMIT, f"Your answer wrote more than a file may hold in grading.{place}")
    if isinstance(error, SystemExit):
        text = "your answer tried to end the program"
    cause = GRAPH_STACK.sub("", text.rpartition(f"{kind}: ")[2]).strip()
    return Failure(LACKING if _is_lacking(error) else kind, shorten(f"{kind}: {shorten(cause, 400)}{place}"))


def _is_lacking(error: BaseException) -> bool:
    """A package, a file, a process, the network or a GPU. Libraries wrap the first four in errors of their own."""
    causes = (error, error.__cause__, error.__context__)
    return any(isinstance(cause, ImportError | OSError) for cause in causes) or bool(NO_ACCELERATOR.search(str(error)))


def _student_line(error: BaseException) -> str:
    if places := AUTOGRAPH_PLACE.findall(str(error)):
        number, function, line = places[-1]
    else:
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(FILE_PREFIX)
        ]
        if not frames:
            return ""
        number, function, line = frames[-1].lineno, frames[-1].name, frames[-1].line or ""
    where = "" if function == "<module>" else f" (in {function})"
    return f"\nLine {number} of its cell{where}: {shorten(line, 160)}"
