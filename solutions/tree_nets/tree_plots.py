"""The figures of the tree networks notebook."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coursekit import plots
from data_scripts.sst import Tree

# Vermilion and blue stay apart in every common kind of colour blindness.
SENTIMENT = LinearSegmentedColormap.from_list("sentiment", ["#D55E00", "#F7F7F7", "#0072B2"])
LABEL_NAMES = ("0 very negative", "1 negative", "2 neutral", "3 positive", "4 very positive")


def _canvas(title: str, x_label: str, y_label: str, size: tuple[float, float] = (6.5, 3.2)) -> tuple[Figure, Axes]:
    figure, axes = plt.subplots(figsize=size, layout="constrained")
    axes.set(title=title, xlabel=x_label, ylabel=y_label)
    return figure, axes


def draw_tree(
    tree: Tree, title: str, texts: Mapping[Tree, Any] | None = None, positive: Mapping[Tree, float] | None = None
) -> Figure:
    """Nodes are coloured by label, or by the probabilities in `positive`. With `texts`, they hold those instead."""
    words = tree.words
    figure, axes = _canvas(title, "", "", (min(14, 2.5 + 0.75 * len(words)), 3.6))

    def place(node: Tree, first: int) -> tuple[float, float]:
        x, y = float(first), 0.0
        if not node.is_leaf:
            children = place(node.left, first), place(node.right, first + len(node.left.words))
            x, y = (children[0][0] + children[1][0]) / 2, max(child[1] for child in children) + 1
            for child in children:
                axes.plot([x, child[0]], [y, child[1]], color="0.55", linewidth=1, zorder=1)
        shade = 0.5 if texts else node.label / 4 if positive is None else float(positive[node])
        text = node.label if positive is None else f"{100 * shade:.0f}"
        axes.scatter(x, y, s=480, color=SENTIMENT(shade), edgecolors="0.3", zorder=2, clip_on=False)
        ink = "white" if abs(shade - 0.5) > 0.4 else "black"
        axes.text(x, y, str(text if texts is None else texts.get(node, "?")), ha="center", va="center", color=ink)
        return x, y

    top = place(tree, 0)[1]
    axes.set(xlim=(-0.6, len(words) - 0.4), ylim=(-0.5, top + 0.5), yticks=[])
    axes.set_xticks(range(len(words)), words, parse_math=False, rotation=30 if max(map(len, words)) > 12 else 0)
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    if texts:
        return figure
    bar = figure.colorbar(ScalarMappable(Normalize(0, 100), SENTIMENT), ax=axes, shrink=0.8)
    if positive is None:
        bar.set_ticks([0, 25, 50, 75, 100], labels=LABEL_NAMES)
    else:
        bar.set_label("probability of positive (%)")
    return figure


def draw_rows(matrix: Any, rows: Sequence[str], title: str, x_label: str = "dimension") -> Figure:
    """A matrix as colours, with a name for each row."""
    matrix = np.asarray(matrix)
    figure, axes = _canvas(title, x_label, "", (6.5, 1.2 + 0.27 * len(rows)))
    limit = max(float(np.abs(matrix).max()), 1e-6)
    image = axes.imshow(matrix, cmap="PuOr", vmin=-limit, vmax=limit, aspect="auto")
    axes.set_yticks(range(len(rows)), rows, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(False)
    figure.colorbar(image, ax=axes, label="value")
    return figure


def _plot_lines(axes: Axes, x: Any, lines: Mapping[str, Any]) -> None:
    for (name, y), colour, style in zip(lines.items(), plots.COLOURS, ("-", "--", ":"), strict=False):
        axes.plot(x[: len(y)], y, style, color=colour, label=name, marker="o" if len(y) <= 15 else None)
    if len(lines) > 1:
        axes.legend()
    if np.asarray(x).dtype.kind == "i":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def draw_lines(x: Any, lines: Mapping[str, Any], title: str, x_label: str, y_label: str, log: str = "") -> Figure:
    """Up to three lines. `log` names the axes that are logarithmic, as in "xy"."""
    figure, axes = _canvas(title, x_label, y_label)
    _plot_lines(axes, x, lines)
    if "x" in log:
        axes.set_xscale("log")
    if "y" in log:
        axes.set_yscale("log")
    return figure


def draw_history(history: Mapping[str, Sequence[float]], title: str) -> Figure:
    figure, (loss, accuracy) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
    epochs = np.arange(1, len(history["loss"]) + 1)
    _plot_lines(loss, epochs, {"training": history["loss"]})
    _plot_lines(accuracy, epochs, {name: 100 * np.array(history[name]) for name in ("training", "dev")})
    loss.set(xlabel="epoch", ylabel="training loss (nats per node)")
    accuracy.set(xlabel="epoch", ylabel="root accuracy (%)")
    figure.suptitle(title)
    return figure


def draw_bars(groups: Mapping[str, Mapping[str, float]], title: str, x_label: str, log: bool = False) -> Figure:
    """`groups[colour name][row name]` is the length of a bar."""
    rows = list(next(iter(groups.values())))
    figure, axes = _canvas(title, x_label, "", (7.5, 1.4 + 0.5 * len(rows)))
    thickness = 0.8 / len(groups)
    for place, (name, values) in enumerate(groups.items()):
        positions = np.arange(len(rows)) - 0.4 + (place + 0.5) * thickness
        lengths = [values[row] for row in rows]
        bars = axes.barh(positions, lengths, thickness, color=plots.COLOURS[place], label=name, log=log)
        axes.bar_label(bars, [f"{length:,.{0 if length >= 10 else 1}f}" for length in lengths], padding=3, fontsize=9)
    axes.set_yticks(range(len(rows)), rows)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.grid(False, axis="y")
    figure.legend(loc="outside lower center", ncols=len(groups))
    return figure


def draw_scores(scores: Mapping[str, Mapping[str, float]], title: str, x_label: str) -> Figure:
    """`scores[row name][panel name]` is the place of a dot."""
    names = list(next(iter(scores.values())))
    figure, panels = plt.subplots(1, len(names), sharey=True, figsize=(11, 2.8), layout="constrained", squeeze=False)
    for axes, name in zip(panels[0], names, strict=True):
        values = [row[name] for row in scores.values()]
        axes.plot(values, range(len(scores)), "o", markersize=8)
        for row, value in enumerate(values):
            axes.annotate(f"{value:.1f}", (value, row), (7, 0), textcoords="offset points", va="center", fontsize=9)
        axes.set_title(name, fontsize=10)
        axes.set(xlim=(min(values) - 2, max(min(values) + 8, max(values)) + 4), ylim=(len(scores) - 0.5, -0.5))
    panels[0, 0].set_yticks(range(len(scores)), scores)
    figure.suptitle(title)
    figure.supxlabel(x_label, fontsize=10)
    return figure
