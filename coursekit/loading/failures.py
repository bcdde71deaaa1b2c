"""Why an answer gave no result, in the student's terms."""

import errno
import linecache
import re
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType

from coursekit.loading.statements import Statement
from coursekit.notebook.cells import FILE_PREFIX
from coursekit.spec import RuleBroken

NOT_WRITTEN = "not written"
RULE = "rule"
LIMIT = "limit"
LACKING = "lacking"  # It needs what this machine or the sandbox does not have, and may well be right.
LONGEST_MESSAGE = 800

# AutoGraph and graphs report the student's lines inside their messages.
PLACE_IN_A_MESSAGE = re.compile(rf'File "({FILE_PREFIX}\w+>)", line (\d+), in (\w+|<\w+>)')
PLACE = re.compile(r"\nLine (\d+) of its cell(?: \(in (\S+)\))?: (.*)")  # In our messages.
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


STUB = Failure(NOT_WRITTEN, "Not written yet: replace `raise NotImplementedError` with your code.")


def not_defined(name: str) -> Failure:
    return Failure(NOT_WRITTEN, f"Nothing defines `{name}`. Keep its name, and run its cell.")


class LimitReached(BaseException):
    """Not an Exception, so that an answer's `except Exception` does not swallow it."""


def shorten(text: str, limit: int = LONGEST_MESSAGE) -> str:
    text = text if len(text) <= limit else text[: limit - 1] + "…"
    return text.encode("utf-8", "replace").decode("utf-8")  # Lone surrogates cannot be stored.


def failure_of(error: BaseException, answer: Statement | None = None) -> Failure:
    """An error is shown at the line of the `answer`, even if it arose in a function that this line calls."""
    kind, text, place = type(error).__name__, str(error), _student_line(error, answer)
    if isinstance(error, RuleBroken):
        return Failure(RULE, shorten(text) + place)
    if isinstance(error, NotImplementedError) and "raise NotImplementedError" in _student_line(error, None):
        return STUB
    if isinstance(error, LimitReached):
        return Failure(LIMIT, f"{text}{place}")
    if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(text):
        return Failure(LIMIT, f"Your answer ran out of memory. Does an array or a list grow without end?{place}")
    if isinstance(error, OSError) and error.errno == errno.EFBIG:
        return Failure(LIMIT, f"Your answer wrote more than a file may hold in grading.{place}")
    if isinstance(error, SystemExit):
        text = "your answer tried to end the program"
    text = re.sub(r"(?s)^.*in user code:.*?\n +(?=\w*(?:Error|Exception)\w*: )", "", text)
    cause = GRAPH_STACK.sub("", text.rpartition(f"{kind}: ")[2]).strip()
    return Failure(LACKING if _is_lacking(error) else kind, shorten(f"{kind}: {shorten(cause, 400)}{place}"))


def _is_lacking(error: BaseException) -> bool:
    """A package, a file, a process, the network or a GPU. Libraries wrap the first four in errors of their own."""
    causes = (error, error.__cause__, error.__context__)
    return any(isinstance(cause, ImportError | OSError) for cause in causes) or bool(NO_ACCELERATOR.search(str(error)))


def _student_line(error: BaseException, answer: Statement | None) -> str:
    places: list[tuple[str, int, str, FrameType | None]] = []
    for one in filter(None, (error, error.__cause__)):
        frames = traceback.walk_tb(one.__traceback__)
        places += [(frame.f_code.co_filename, number, frame.f_code.co_name, frame) for frame, number in frames]
        places += [(file, int(number), name, None) for file, number, name in PLACE_IN_A_MESSAGE.findall(str(one))]
    places = [place for place in places if place[0].startswith(FILE_PREFIX)]
    if not (places := [place for place in places if answer and answer.holds(*place[:2])] or places):
        return ""
    file, number, function, frame = places[-1]
    line, where = linecache.getline(file, number).strip(), "" if function == "<module>" else f" (in {function})"
    shapes = ", ".join(dict.fromkeys(_shapes(line, frame))) if frame else ""
    return f"\nLine {number} of its cell{where}: {shorten(line, 160)}" + (
        f"\nShapes there: {shorten(shapes, 160)}" if shapes else ""
    )


def _shapes(line: str, frame: FrameType) -> Iterator[str]:
    for path in re.findall(r"(?<![\w.])[A-Za-z_][\w.]*", line):
        name, *attributes = path.split(".")
        with suppress(Exception):  # Any attribute may be a property that fails.
            value = frame.f_locals[name]
            while attributes and not hasattr(value, "shape"):
                name, value = f"{name}.{attributes[0]}", getattr(value, attributes.pop(0))
            yield f"{name} {list(value.shape)}"
