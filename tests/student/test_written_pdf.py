import pytest

from coursekit.notebook.pdf import _lines


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        (r"$z \sim \mathcal N(0, I)$", r"$z \sim \mathcal{N}(0, I)$"),
        (r"$\tfrac12 \big(a \le b\big)$", r"$\frac{1}{2} (a \leq b)$"),
        (r"$\unknown{x}$ costs $5", r"\$\unknown{x}\$ costs \$5"),
        ("## A *b* **c d** `e`\nand 2 * 3 * x**2", "A b c d e and 2 * 3 * x**2"),
    ],
)
def test_markdown_becomes_text_that_matplotlib_sets(typed, printed):
    assert _lines(typed) == [printed]
