"""The figures of the variational RNN's notebook. Arguments may be arrays, lists or tensors."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import vrnn_sound
from IPython.display import Audio, display
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator
from scipy.signal import spectrogram

from coursekit import plots
from data_scripts import fsdd

Series = Mapping[str, Any]
LINE_STYLES = ("-", "--", ":", "-.")  # So that colour is never the only cue.
NODES = {"h": (0, 1), "z": (1, 2), "x": (1, 0), "next": (2, 1)}
NODE_LABELS = {"h": "$h_{t-1}$", "z": "$z_t$", "x": "$x_t$", "next": "$h_t$"}
OPERATIONS = {
    "Prior\nwhat z do I expect?": (["h"], "z"),
    "Encoder\nwhat z made this frame?": (["h", "x"], "z"),
    "Decoder\nwhat frame does z make?": (["h", "z"], "x"),
    "Recurrence\nwhat do I remember?": (["h", "x", "z"], "next"),
}
FULL_MARKS = 0.55  # The dev bound that earns them.
GAP = 1  # Frames between words in a figure.
CURVE_UNITS = {
    "loss": "nats a frame",
    "KL": "nats a frame",
    "reconstruction": "nats a frame",
    "mean |mu|": "decoder, in data units",
    "mean sigma": "decoder, in data units",
    "gradient norm": "before clipping",
}


def lines(x: Any, series: Series, labels: tuple[str, str], alt: str, **scales: str) -> None:
    figure, axes = plt.subplots(figsize=(6, 3))
    _draw_lines(axes, x, series)
    axes.set(xlabel=labels[0], ylabel=labels[1], **scales)
    axes.legend()
    plots.show(figure, alt)


def bands(x: Any, gaussians: Series, labels: tuple[str, str], alt: str, dots: Series | None = None) -> None:
    """Each (mu, sigma) as a line with one deviation shaded on either side."""
    figure, axes = plt.subplots(figsize=(6, 3))
    for (name, gaussian), style in zip(gaussians.items(), cycle(LINE_STYLES)):
        mu, sigma = map(np.ravel, gaussian)
        (line,) = axes.plot(np.ravel(x), mu, style, label=name)
        axes.fill_between(np.ravel(x), mu - sigma, mu + sigma, color=line.get_color(), alpha=0.2, linewidth=0)
    for name, values in (dots or {}).items():
        axes.plot(np.ravel(x), values, "k.", label=name)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    plots.show(figure, alt)


def histograms(series: Series, alt: str) -> None:
    figure, axes = plt.subplots(figsize=(6, 3))
    for name, values in series.items():
        axes.hist(np.ravel(values), bins=np.linspace(-4, 4, 81).tolist(), alpha=0.6, label=name)
    axes.set(xlabel="value", ylabel="samples")
    axes.legend()
    plots.show(figure, alt)


def cell_diagram() -> None:
    figure, panels = plt.subplots(1, 4, figsize=(11, 2.9), layout="constrained")
    for axes, (title, (sources, target)), colour in zip(panels, OPERATIONS.items(), plots.COLOURS, strict=False):
        for node, place in NODES.items():
            ink = "black" if node in (*sources, target) else "0.75"
            marker, size = ("o", 34) if node in ("x", "z") else ("D", 30)
            edge = colour if node == target else ink
            axes.plot(*place, marker, markersize=size, color="white", markeredgecolor=edge, markeredgewidth=2)
            axes.text(*place, NODE_LABELS[node], ha="center", va="center", color=ink, fontsize=12)
        for source in sources:
            arrow = {"arrowstyle": "-|>", "color": colour, "linewidth": 2, "shrinkA": 22, "shrinkB": 22}
            axes.annotate("", NODES[target], NODES[source], arrowprops=arrow)
        axes.set(title=title, xlim=(-0.5, 2.5), ylim=(-0.4, 2.4))
        axes.axis("off")
    plots.show(
        figure,
        "Four diagrams. Prior: the old state points to z. Encoder: the old state and x point to z. "
        "Decoder: the old state and z point to x. Recurrence: the old state, x and z point to the new state.",
    )


def wiring(gradients: Mapping[str, Series]) -> None:
    """`gradients[output][input]` is None or all zeros where the one does not depend on the other."""
    inputs = list(next(iter(gradients.values())))
    depends = [
        [row[name] is not None and bool(np.asarray(row[name]).any()) for name in inputs] for row in gradients.values()
    ]
    figure, axes = plt.subplots(figsize=(3, 3.2))
    colours = ListedColormap(["0.93", plots.COLOURS[0]])
    axes.pcolormesh(np.array(depends), cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=3)
    axes.set_xticks(np.arange(len(inputs)) + 0.5, inputs)
    axes.set_yticks(np.arange(len(gradients)) + 0.5, list(gradients))
    axes.set(xlabel="input", ylabel="output")
    axes.invert_yaxis()
    facts = [
        f"{output} depends on {', '.join(np.array(inputs)[row]) or 'nothing'}"
        for output, row in zip(gradients, depends, strict=True)
    ]
    plots.show(figure, f"A grid of dependencies: {'; '.join(facts)}.")


def curves(histories: Mapping[str, Mapping[str, Sequence[float]]], alt: str) -> None:
    """Training curves, each point the mean of a run of updates."""
    rows = 2 if any("mean sigma" in history for history in histories.values()) else 1
    figure, panels = plt.subplots(rows, 3, figsize=(11, 0.6 + 2.5 * rows), squeeze=False, layout="constrained")
    for axes, (quantity, unit) in zip(panels.flat, CURVE_UNITS.items(), strict=False):
        _draw_curves(axes, histories, quantity)
        axes.set(title=quantity, ylabel=unit)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(histories))
    plots.show(figure, alt)


def dev_curves(histories: Mapping[str, Series], kls: np.ndarray, threshold: float) -> None:
    """The dev bound of every run so far, and the KL in each coordinate of the latest."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.2), layout="constrained")
    for (name, history), style in zip(histories.items(), cycle(LINE_STYLES)):
        left.plot(history.get("dev at", []), history.get("dev", []), style, marker=".", label=f"run {name}")
    left.axhline(FULL_MARKS, color="black", linestyle=":", label="all the points")
    left.set(title="dev bound", xlabel="update", ylabel="nats a sample")
    left.legend(loc="lower right", fontsize="x-small")
    _draw_kls(right, {"the latest run": kls}, threshold)
    right.set_title("what z carries, on dev clips")
    facts = f"{np.sum(kls > threshold)} of {len(kls)} coordinates are in use, the least with {kls.min():.2f} nats"
    plots.show(figure, f"The dev bound rises and levels off. Bars of the KL in each coordinate of z: {facts}.")


def endings(histories: Mapping[str, Series], lengths: Series, alt: str) -> None:
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3), layout="constrained")
    _draw_curves(left, histories, "loss")
    _draw_curves(middle, histories, "mean logit")
    left.set(title="loss", ylabel="nats a frame")
    left.legend()
    middle.set(title="logit of the end sign", ylabel="mean over a batch")
    edges, (people, *models) = np.arange(0.5, vrnn_sound.LONGEST + 1).tolist(), lengths
    right.hist(lengths[people], edges, density=True, color="0.8", label=people)
    for name, style in zip(models, cycle(LINE_STYLES)):
        right.hist(lengths[name], edges, density=True, histtype="step", linestyle=style, linewidth=1.5, label=name)
    right.set(title="length of a word", xlabel="frames", ylabel="density")
    right.legend(loc="upper left")
    plots.show(figure, alt)


def listen(waves: Series, alt: str) -> None:
    """Draw each waveform above its spectrogram, and offer a player for it."""
    sounds(waves, fsdd.RATE, alt)
    for title, samples in waves.items():
        print(title)
        display(Audio(np.nan_to_num(np.ravel(samples)), rate=fsdd.RATE))


def read_out(words: Sequence[np.ndarray], titles: Sequence[Any], recogniser: vrnn_sound.Recogniser) -> None:
    """Spectrograms side by side, with one player for them all."""
    waves = [vrnn_sound.to_sound(word) for word in words]
    heard = recogniser.hears(waves)
    figure, axes = plt.subplots(figsize=(min(11, 1 + 1.3 * len(words)), 2.6), layout="constrained")
    _draw_words(axes, words)
    starts = np.cumsum([0, *(len(word) + GAP for word in words)])
    middles = (starts[:-1] + starts[1:] - GAP) / 2
    axes.set_xticks(middles, map(str, heard))
    axes.set(xlabel="what the recogniser hears", ylabel="frequency (kHz)")
    axes.secondary_xaxis("top").set_ticks(middles, list(map(str, titles)))
    said, known = (" ".join(map(str, one)) for one in (titles, heard))
    plots.show(figure, f"Generated spectrograms for {said}. The recogniser hears {known}.")
    display(Audio(np.concatenate([np.pad(wave, (0, fsdd.RATE // 6)) for wave in waves]), rate=fsdd.RATE))


def novelty(made: Mapping[float, Sequence[np.ndarray]], real: Sequence[np.ndarray], shown: float) -> None:
    """`made` has words for each temperature. Five of those at `shown` are drawn above their nearest real ones."""
    five = made[shown][:5]
    nearest = [real[at] for at in vrnn_sound.gaps(five, real).argmin(axis=1)]
    figure, panels = plt.subplots(2, 5, figsize=(11, 4), sharex=True, sharey=True, layout="constrained")
    for axes, word in zip(panels.flat, [*five, *nearest], strict=True):
        _draw_words(axes, [word])
    panels[0, 0].set(ylabel="generated\n(kHz)", xlim=(0, max(map(len, [*five, *nearest]))))
    panels[1, 0].set_ylabel("nearest training clip\n(kHz)")
    figure.supxlabel("frame", fontsize="medium")
    plots.show(figure, "Five generated words, no two alike, above training clips that differ from them in detail.")
    print(f"{'':18}{'gap between two':>17}{'gap to the nearest training clip':>35}")
    for name, words in {**{f"temperature {heat:g}": some for heat, some in made.items()}, "real clips": real}.items():
        print("{:18}{:17.2f}{:35.2f}".format(name, *vrnn_sound.novelty(words, real)))


def sounds(waves: Series, rate: int, alt: str) -> None:
    size = (min(12, 4 * len(waves)), 4)
    figure, panels = plt.subplots(2, len(waves), figsize=size, sharex="col", squeeze=False, layout="constrained")
    for (above, below), (title, wave) in zip(panels.T, waves.items(), strict=True):
        samples = np.nan_to_num(np.ravel(wave))
        above.plot(np.arange(len(samples)) / rate, samples, linewidth=0.5)
        above.set_title(title)
        padded = np.pad(samples.astype(np.float64), 128)  # Centres the windows, and lets the shortest sound fill one.
        frequencies, _, power = spectrogram(padded, rate, "hann", nperseg=256, noverlap=224)
        decibels = 10 * np.log10(power / (power.max() + 1e-30) + 1e-12)
        extent = (0, len(samples) / rate, 0, frequencies[-1] / 1000)
        image = below.imshow(decibels, origin="lower", aspect="auto", extent=extent, cmap="magma", vmin=-60, vmax=0)
        below.set_xlabel("time (s)")
    panels[0, 0].set_ylabel("amplitude")
    panels[1, 0].set_ylabel("frequency (kHz)")
    figure.colorbar(image, ax=panels[1], label="dB from the peak", pad=0.01)
    plots.show(figure, alt)


def drawings(rows: Mapping[str, Sequence[np.ndarray]], alt: str, given: Mapping[str, int] | None = None) -> None:
    """One colour a stroke. `given` says how many of a row's first frames to draw in black."""
    from data_scripts import omniglot  # Not every handout has the pen.

    columns = max(map(len, rows.values()))
    figure, panels = plt.subplots(len(rows), columns, figsize=(1.3 * columns, 1.4 * len(rows)), squeeze=False)
    for row, (name, sequences) in zip(panels, rows.items(), strict=True):
        for axes, frames in zip(row, sequences, strict=False):
            for stroke, colour in zip(omniglot.to_strokes(frames), cycle(plots.COLOURS[:6])):
                axes.plot(*stroke.T, color=colour, linewidth=2, marker="." if len(stroke) == 1 else "")
            if given and name in given:
                for stroke in omniglot.to_strokes(frames[: given[name]]):
                    axes.plot(*stroke.T, color="black", linewidth=2.5)
            axes.set_aspect("equal", adjustable="datalim")
            axes.set(xticks=[], yticks=[], frame_on=False)
            axes.margins(0.15)
        row[0].set_ylabel(name, rotation=0, ha="right", va="center")
    plots.show(figure, alt)


def kl_along(frames: np.ndarray, rate: int, kls: Series, moves: Series) -> None:
    figure, (wave, middle, bottom) = plt.subplots(3, figsize=(11, 6), sharex=True, layout="constrained")
    wave.plot(np.arange(frames.size) / rate, frames.ravel(), color="black", linewidth=0.5)
    times = (np.arange(len(frames)) + 0.5) * frames.shape[1] / rate
    _draw_lines(middle, times, kls)
    _draw_lines(bottom, times, moves)
    wave.set_ylabel("amplitude")
    middle.set(ylabel="KL (nats a frame)", ylim=(0, None))
    middle.legend()
    bottom.set(xlabel="time (s)", ylabel="squared move of\nthe encoder's mean")
    plots.show(
        figure,
        "Three words above two plots. The VRNN's KL spikes where the words join, and z moves most in loud vowels.",
    )


def kl_bars(kls: Series, threshold: float) -> None:
    figure, axes = plt.subplots(figsize=(6, 3))
    _draw_kls(axes, kls, threshold)
    counts = [f"{np.sum(values > threshold)} with {name}" for name, values in kls.items()]
    plots.show(figure, f"Bars of the KL in each coordinate of z. Coordinates in use: {', '.join(counts)}.")


def _draw_kls(axes: Axes, kls: Series, threshold: float) -> None:
    width = 0.8 / len(kls)
    for place, ((name, values), hatch) in enumerate(zip(kls.items(), cycle(["", "//"]))):
        centres = np.arange(len(values)) + 0.6 + (place + 0.5) * width
        axes.bar(centres, values, width, label=name, hatch=hatch, edgecolor="white")
    axes.axhline(threshold, color="black", linestyle=":", label="not in use below this")
    axes.set(xlabel="coordinate of z, busiest first", ylabel="KL (nats a frame)", yscale="log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _draw_curves(axes: Axes, histories: Mapping[str, Series], quantity: str) -> None:
    for (name, history), style in zip(histories.items(), cycle(LINE_STYLES)):
        values = np.array(history.get(quantity, []))
        runs = np.array_split(np.arange(len(values)), min(len(values), 60)) if len(values) else []
        axes.plot([run.mean() for run in runs], [values[run].mean() for run in runs], style, label=name)
    axes.set_xlabel("update")


def _draw_words(axes: Axes, words: Sequence[np.ndarray]) -> None:
    gap = GAP * vrnn_sound.COLUMNS
    spaced = [np.pad(vrnn_sound.to_columns(word), [(0, gap), (0, 0)], constant_values=np.nan) for word in words]
    joined = np.concatenate(spaced)[:-gap]
    extent = (0, len(joined) / vrnn_sound.COLUMNS, 0, fsdd.RATE / 2000)
    axes.imshow(joined.T, origin="lower", aspect="auto", extent=extent, cmap="magma", vmin=-7, vmax=-0.5)


def _draw_lines(axes: Axes, x: Any, series: Series) -> None:
    for (name, values), style in zip(series.items(), cycle(LINE_STYLES)):
        axes.plot(np.ravel(x), np.ravel(values), style, label=name)
