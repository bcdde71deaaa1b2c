"""The PDF holds all that the notebook shows for an answer, or names what it does not."""

import base64
import io
import json
import unicodedata

import numpy as np
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook
from PIL import Image
from pypdf import PdfReader

from coursekit.notebook.pdf import written_pdf
from coursekit.notebook.saved import read_notebook
from coursekit.notebook.template import Question, Template

TEMPLATE = Template([], [], {"one": Question(5, "Why $x^2$?"), "two": Question(5, "And then?")})


def picture(kind, size=8):
    noise, packed = np.random.default_rng(size).integers(0, 255, (size, size, 3), np.uint8), io.BytesIO()
    Image.fromarray(noise).save(packed, kind)
    return base64.b64encode(packed.getvalue()).decode()


def printed(folder, *cells):
    notebook = new_notebook(cells=[new_markdown_cell("Why $x^2$?"), *cells, new_markdown_cell("And then?")])
    data, left_out = written_pdf(read_notebook(json.dumps(notebook).encode()), TEMPLATE, "Zoë", folder)
    first, second = PdfReader(io.BytesIO(data)).pages
    assert "question 2" in second.extract_text()
    return first, "".join(unicodedata.normalize("NFKC", first.extract_text()).replace("\u200b", "").split()), left_out


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("这是中文，日本語です。한국어. Ελληνικά, русский", "这是中文,日本語です。한국어.Ελληνικά,русский"),
        (r"$$\begin{aligned} a &= 12 \\ b &\le 34 \end{aligned}$$", "a=12b≤34"),
        (r"\begin{align} a &= 12 \\ b &= 34 \end{align}", "a=12b=34"),
        (r"$\begin{pmatrix} 11 & 22 \\ 33 & 44 \end{pmatrix}^\top$", "(11332244)⊤"),
        (r"$\color{red}{x} + \textcolor{blue}{y} = \text{误差}$", "x+y=误差"),
        (r"$\mathcal N(\mu_q, \hat\sigma) \sum_{t=1}^T \sqrt[3]{z} \underbrace{a}_{b} \binom{n}{k} \boxed{77}$", "77"),
        (r"$f = \begin{cases} 1 & x < 0 \\ 22 & \text{else} \end{cases}$", "{122x<0else"),
        (r"$\text{max\_norm} = 5$", "max_norm=5"),
        ("| model | bound |\n| --- | --- |\n| *VRNN* | $0.57$ |", "modelboundVRNN0.57"),
        ("```python\nprice = '$5' + '$6'  # <b>\n```", "price='$5'+'$6'#<b>"),
        ("A <unk> token, x < y, 2 * 3 * 4, and #let x = [1] @ref \\$5.", "A<unk>token,x<y,2*3*4,and#letx=[1]@ref$5."),
        (
            "3. third\n4. fourth\n   - inner\n\n> quoted <span style='color:red'>red</span>",
            "3.third4.fourth•innerquotedred",
        ),
        ("word " * 3000 + "end " + "x" * 300, "wordend" + "x" * 300),
    ],
    # A matrix's text comes column by column.
    ids=lambda text: text[:12],
)
def test_it_is_all_there(tmp_path, typed, shown):
    _, text, left_out = printed(tmp_path, new_markdown_cell(typed))
    assert (shown in text, left_out, "\\" in text) == (True, [], False), text


def test_colour_is_kept(tmp_path):
    page, _, _ = printed(tmp_path, new_markdown_cell(r"$\color{blue}{x}$"))
    assert b"0 0 1 scn" in page.get_contents().get_data()


def test_pictures_from_jupyterlab_colab_and_files(tmp_path):
    (tmp_path / "my plot.png").write_bytes(base64.b64decode(picture("PNG", 5)))
    pasted = [
        new_markdown_cell(
            "![a](attachment:image.png)", attachments={"image.png": {f"image/{kind}": picture(kind, size)}}
        )
        for kind, size in [("png", 6), ("jpeg", 7)]
    ]
    colab = new_markdown_cell(f"![b](data:image/png;base64,{picture('PNG', 400)}) <img src='my%20plot.png'>")
    page, _, left_out = printed(tmp_path, *pasted, colab)
    assert (sorted(image.image.width for image in page.images), left_out) == ([5, 6, 7, 400], [])


def test_what_cannot_be_printed_is_named(tmp_path):
    typed = "$\\oops{x}$ $\\frac{1$ ![](https://example.edu/a.png) ![](data:image/png;base64,AAAA) \U00013000 last"
    _, text, left_out = printed(tmp_path, new_markdown_cell(typed))
    assert ("$\\oops{x}$" in text, text.endswith("last")) == (True, True)
    for words, remark in zip(["\\oops", "\\frac{1", "example.edu/a.png", "pasted"], left_out, strict=False):
        assert (remark.startswith("Question 1"), words in remark) == (True, True)
    assert len(left_out) == 5 or "\U00013000" in text  # Unless this computer has a font for hieroglyphs.
