"""Answers look as they did to the student, and stay text."""

import base64
import io

import pytest
from bs4 import BeautifulSoup
from classroom import SAMPLE
from matplotlib.figure import Figure
from nbformat import from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell

from autograder.desk.evidence import evidence_for
from autograder.desk.prose import prose_html


def shown(text):
    return BeautifulSoup(prose_html(text), "html.parser")


def picture(inches=1):
    png = io.BytesIO()
    Figure((inches, 0.1)).savefig(png, format="png")
    return base64.b64encode(png.getvalue()).decode()


def output(data):
    return {"output_type": "display_data", "data": data, "metadata": {}}


@pytest.mark.parametrize(
    ("typed", "selector", "texts"),
    [
        (r"*a* $x_1 * y_2 * z$", "em, msub", ["a", "x1", "y2"]),
        ("$$\\begin{aligned} a &= b \\\\\n &< c \\end{aligned}$$", "mtr", ["a=b", "<c"]),
        (r"$A = \begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}$", "mrow > mrow:has(> mtable)", ["(1234)"]),
        (r"$\mathbf{Wx} \mathcal{L} \boldsymbol\mu \mathbb{R}$", "math", ["𝐖𝐱ℒ𝝁ℝ"]),
        (r"$\text{<unk> & a\_b}$", "mtext", ["<unk>\xa0&\xa0a_b"]),
        (r"$\newcommand{\two}[1]{#1+2}$ and $\two{x}$", "math", ["", "x+2"]),
        (
            "<unk>\n*maps* to `<unk>`, if a<b and c>d",
            "p, em, code",
            ["<unk>\nmaps to <unk>, if a<b and c>d", "maps", "<unk>"],
        ),
        ("| a | b |\n|---|--:|\n| $|x|$ | 2 |", "td", ["|x|", "2"]),
        ("```python\nif a<b: print('$x$')\n```\n\n    $y$ <b>", "pre", ["if a<b: print('$x$')\n", "$y$ <b>"]),
        ("x<sub>1</sub><br><b>so</b>", "sub, b", ["1", "so"]),
        (r"$\frac{1}{$ costs \$5", "code, math", [r"$\frac{1}{$"]),
        ("![](plot.png)", "mark, img", ["[A picture that is not in the notebook: plot.png]"]),
    ],
)
def test_markdown_and_tex(typed, selector, texts):
    assert [node.text for node in shown(typed).select(selector)] == texts


@pytest.mark.parametrize(
    "typed",
    [
        r"$\def\a#1{\a{#1#1}}$ $\a{x}$".replace(r"\a{#1#1}", "#1#1"),
        r"$\def\a{xx}\def\b{\a\a\a\a\a\a}\def\c{\b\b\b\b\b\b}\def\d{\c\c\c\c\c\c}\d$",
        "$" + "{" * 2000 + "x" + "}" * 2000 + "$",
    ],
    ids=["doubles", "multiplies", "nests"],
)
def test_a_formula_that_could_take_for_ever_stays_as_typed(typed):
    assert shown(typed).code.text in typed


def test_pictures_and_plots_are_shown_beside_their_question_or_named(room, marker):
    notebook = room.solved(why_outliers="See ![image.png](attachment:image.png)", why_bias="YOUR ANSWER HERE")
    at = next(at for at, cell in enumerate(notebook.cells) if cell.id == "why_outliers")
    question, answer, second_question = notebook.cells[at - 1 : at + 2]
    answer.attachments = {"image.png": {"image/png": picture(1)}}
    question.source += f"\n\nAs in Colab: ![](data:image/png;base64,{picture(2)})"
    second_question.source = f"![image.png](attachment:image.png)\n{second_question.source}"
    second_question.attachments = {"image.png": {"image/png": picture(3)}}
    own = [output({"image/png": picture(4)}), output({"text/html": "<div><script>Plotly.newPlot()</script></div>"})]
    bars = ["\rfit:   0%|    | 0/2", "\rfit: 100%|####| 2/2\n", "Loss 0.25\n"]
    own += [{"output_type": "stream", "name": "stdout", "text": text} for text in bars]
    notebook.cells.insert(at + 1, new_code_cell("plot(residuals)", outputs=from_dict(own)))
    next(cell for cell in notebook.cells if "plots.show" in cell.source).outputs = [output({"image/png": picture(5)})]
    room.grade(room.hand_in("eve", notebook))

    def pictures(page):
        sources = [node["src"].partition(",")[2] for node in BeautifulSoup(page, "html.parser").select("img")]
        return [[picture(inches) for inches in range(1, 6)].index(source) + 1 for source in sources]

    first, second = (marker(item=name).open("eve") for name in ("why_outliers", "why_bias"))
    assert (pictures(first["html"]), pictures(second["html"])) == ([2, 1, 4, 5], [3, 5])
    assert [node.text for node in BeautifulSoup(first["html"], "html.parser").select("pre")] == ["Loss 0.25"]
    assert second["answer"]["score"] is None
    assert sorted(pictures(marker().call("notebook", key=first["answer"]["key"])["html"])) == [1, 2, 3, 4, 5]
    assert sorted(pictures(page := room.feedback("eve"))) == [1, 2, 3, 4, 5]
    assert all("exists only as HTML" in text for text in (first["html"], page))
    with room.gradebook() as book:
        assert book.find_grade("why_bias", SAMPLE, SAMPLE, "eve").needs_manual_grade


def test_a_question_at_the_end_gets_the_plot_that_it_asks_about():
    cells = []
    for title in ("1. Trees", "2. Overfitting", "3. Negation", "4. Speed", "5. Embeddings"):
        cells += [
            new_markdown_cell(f"## {title}"),
            new_code_cell("show()", outputs=from_dict([output({"text/plain": title})])),
        ]
    cells += [new_markdown_cell("Filler.") for _ in range(5)]
    for words, heading in [
        ("What does negation do in your chart?", "3. Negation"),
        ("Read section 2.", "2. Overfitting"),
    ]:
        assert [one.heading for one in evidence_for("why", words, cells)] == [heading]
