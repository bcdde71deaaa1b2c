import pytest

from coursekit.loading.definitions import Definitions
from coursekit.loading.loader import Answer
from coursekit.loading.programs import Reading
from coursekit.notebook.cells import Cell

STUB = 'def f():\n    """Doc."""\n    # YOUR CODE HERE\n    raise NotImplementedError'


def outcome(*sources, **options):
    answer = Answer(Reading(Definitions([Cell(source) for source in sources], **options), "f").program())
    try:
        return answer.failure.message if answer.failure else answer.value()
    except Exception as error:
        return answer.explain(error).message


@pytest.mark.parametrize(
    "cells",
    [
        ["def f(): return 1", "def f(): return 7"],
        ["def f(): return 7", STUB],
        ["def f(): return 7", "def f(:"],
        ["def f(): return g() + K", "def g(): return 3", "K = 4"],
        ["@functools.cache\ndef f(): return 7", "import functools"],
        ["import math, not_installed", "def f(): return math.isqrt(49)"],
        ["from math import *", "def f(): return isqrt(49)"],
        ["import xml.dom", "import xml.sax", "def f(): return xml.dom.Node.PROCESSING_INSTRUCTION_NODE"],
        ["try:\n    import not_installed as m\nexcept ImportError:\n    m = 7", "def f(): return m"],
        ["%time K = int('7')", "def f(): return K"],
        ["K = %time int('7')", "def f(): return K"],
        ["%%time\ndef f():\n    return 7"],
        ["!pip install x\n%matplotlib inline\ndef f():\n    !ls\n    return 7"],
        ["from google.colab import drive\ndrive.mount('/content/drive')\ndef f(): return 7"],
        ["def f():\n    breakpoint()\n    display(1)\n    return 7"],
        ["files = !ls \\\n  -l\nnp.sum?\ndef f():\n    return (15\n    % 8) * (1\n    != 2)"],
        ["def f(): return 7", "%%writefile other.py\ndef f(): return 1"],
        ["!ls\n" * 2000 + "def f(): return 7"],
        ["  def f():\n      return 7"],
        [">>> def f():\n...     return 7"],
        ["K = 3", "K += 4", "def f(): return K"],
        ["T = {}", "for i in range(8):\n    T[i] = i", "def f(): return T[7]"],
        ["L = [3]", "L.append(4)", "def f(): return sum(L)"],
        ["def f(): return 6", "g = f", "f = lambda: g() + 1"],
        ["class A: pass", "A.k = 7", "def f(): return A.k"],
        ["from dataclasses import dataclass\n@dataclass\nclass A:\n    k: int = 7", "def f(): return A().k"],
        ["def f(x: Undefined['a b'] = 7) -> Nothing: return x"],
        ["def f(): return 7\nraise SystemExit\nwhile True: pass"],
        ["K = 7", "xs = [K for K in range(3)]", "def f(): return K"],
        ["x = open('absent').read()", "def f(): return 7 if True else x"],
    ],
)
def test_finds_the_answer_and_what_it_needs(cells):
    assert outcome(*cells) == 7


@pytest.mark.parametrize(
    "cells",
    [
        ["from data_scripts import sources", "trees = sources.data_folder()"],
        ["from data_scripts import sources", "def load(): return sources.data_folder()", "trees = load()"],
        ["from coursekit import ready", "if ready('x'):\n    trees = 1"],
        ["from coursekit import training", "trees = []", "for i in training.progress([1], ''):\n    trees.append(i)"],
        ["trees = open(__file__).read()"],
    ],
)
def test_names_a_global_that_needs_data(cells):
    assert "global `trees`" in outcome(*cells, "def f(): return trees")


def test_an_exception_names_the_students_line():
    message = outcome("import math", "\n%%time\ndef f():\n    x = 1\n    return math.sqrt(-x)")
    assert message.startswith("ValueError")
    assert message.endswith("Line 5 of its cell (in f): return math.sqrt(-x)")


def test_input_is_refused_by_line():
    assert "Line 1 of its cell: K = input()" in outcome("K = input()", "def f(): return K")


def test_a_broken_cell_is_reported_and_not_the_stub_that_it_replaced():
    assert outcome("def f(:\n    return 7", released=[Cell(STUB)]).startswith("SyntaxError")
    assert outcome("def f(): return g()", "def g(:").startswith("SyntaxError")


def test_a_stub_run_later_replaces_the_answer_in_a_live_notebook():
    assert outcome("def f(): return 7", STUB, history=True).startswith("Not written")


def test_a_huge_error_is_cut_short():
    assert len(outcome("def f(): raise ValueError('x' * 10**6)")) <= 700


def test_an_error_in_a_traced_graph_gives_its_cause():
    source = "def f():\n    return tf.function(lambda i: tf.gather([1.0], i), autograph=False)(tf.constant(3))"
    assert outcome("import tensorflow as tf", source).startswith("InvalidArgumentError: indices = 3 is not in [0, 1)")
