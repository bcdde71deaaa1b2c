"""The course's figure style, and showing a figure with its alt text."""

import base64
import html
import io

import matplotlib.pyplot as plt
from cycler import cycler
from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442"]


def use_course_style() -> None:
    plt.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "figure.facecolor": "white",  # Black labels stay legible in a dark theme.
            "legend.frameon": False,
        }
    )


def show(figure: Figure, alt: str) -> None:
    if get_ipython():
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=100, bbox_inches="tight")
        bundle = {"image/png": base64.b64encode(png.getvalue()).decode("ascii"), "text/plain": alt}
        display(bundle, raw=True, metadata={"image/png": {"alt": alt}})
        # JupyterLab drops a picture's alt text, so screen readers get it from here.
        folded = f"<details><summary><small>The figure in words</small></summary>{html.escape(alt)}</details>"
        display({"text/html": folded}, raw=True)
    else:
        print(f"[Figure: {alt}]")
    plt.close(figure)


def show_seeds(figures: dict[str, list[float]], measure: str) -> None:
    """A row for each variant of an experiment, so that their gap is seen beside the gaps between seeds."""
    figure, axes = plt.subplots(figsize=(6, 0.9 + 0.45 * len(figures)))
    for row, values in enumerate(figures.values()):
        axes.plot(values, [row] * len(values), "o", color=COLOURS[0], alpha=0.7)
        axes.plot(sum(values) / len(values), row, "|", color="black", markersize=18)
    axes.set_yticks(range(len(figures)), [name.replace("$", r"\$") for name in figures])
    axes.set(xlabel=f"{measure}: a dot for each seed, and their mean", ylim=(len(figures) - 0.5, -0.5))
    show(figure, f"The {measure} of each seed, for {', '.join(figures)}.")
