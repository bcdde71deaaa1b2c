"""The figures and tables of the ECG notebook. They take tensors or arrays, and compute nothing that you write."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from coursekit.plots import COLOURS, show
from data_scripts.ecg5000 import CLASS_NAMES, LENGTH, NORMAL, Beats

MARKERS = "os^Dv"  # Five markers and seven colours keep 35 classes apart, and help where colour does not.
MOST_IN_LEGEND = 12
RMSES = {"training": "-", "validation": "--"}
TIME = "position in the series"
VALUE = "standardised value"


def _panels(rows: int, columns: int, width: float, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    figure, axes = plt.subplots(rows, columns, figsize=(width, height), layout="constrained", squeeze=False, **options)
    return figure, list(axes.flat)


def scatter_classes(
    axes: Axes, points: Any, labels: np.ndarray, names: Sequence[str], size: float, alpha: float = 0.7
) -> None:
    for label in np.unique(labels):
        x, y = np.asarray(points)[labels == label].T
        style: dict[str, Any] = {"color": COLOURS[label % 7], "marker": MARKERS[label % len(MARKERS)]}
        axes.scatter(x, y, s=size, alpha=alpha, linewidths=0, label=names[label], **style)


def legend_below(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if len(labels) <= MOST_IN_LEGEND:
        figure.legend(handles, labels, loc="outside lower center", ncols=6, markerscale=2)


def _band(axes: Axes, mu: Any, sigma: Any) -> None:
    mu, sigma = np.asarray(mu), np.asarray(sigma)
    low, high = mu - 2 * sigma, mu + 2 * sigma
    axes.fill_between(np.arange(len(mu)), low, high, color=COLOURS[0], alpha=0.25, linewidth=0, label="μ ± 2σ")
    axes.plot(mu, color=COLOURS[0], label="decoder's μ")


def class_gallery(beats: np.ndarray, labels: np.ndarray) -> None:
    figure, panels = _panels(1, len(CLASS_NAMES), 12, 2.8, sharex=True, sharey=True)
    for label, axes in enumerate(panels):
        examples = beats[labels == label][:12]
        axes.plot(examples.T, color=COLOURS[label], alpha=0.55, linewidth=1)
        axes.set_title(f"{CLASS_NAMES[label]} ({len(examples)} shown)", fontsize=11)
    figure.supxlabel(TIME, fontsize=10)
    panels[0].set_ylabel(VALUE)
    show(figure, "Example beats, one column per class. Normal beats end in a rise, and R-on-T beats in a deep dip.")


def class_counts(train_labels: np.ndarray, test_labels: np.ndarray) -> None:
    figure, panels = _panels(1, 2, 9, 2.2, sharey=True)
    for axes, name, labels in zip(panels, ("Training", "Test"), (train_labels, test_labels), strict=True):
        counts = np.bincount(labels, minlength=len(CLASS_NAMES))
        axes.bar_label(axes.barh(CLASS_NAMES, counts, color=COLOURS[: len(CLASS_NAMES)]), padding=3)
        axes.set(title=name, xlabel="beats")
    panels[0].invert_yaxis()
    show(figure, "Beats per class. Normal and R-on-T beats far outnumber the other three classes.")


def padded_batch(x: Any, lengths: Any) -> None:
    figure, (axes,) = _panels(1, 1, 8, 3)
    image = axes.imshow(np.asarray(x), aspect="auto", cmap="RdBu_r", vmin=-3, vmax=3, interpolation="nearest")
    axes.scatter(np.asarray(lengths) - 0.5, range(len(x)), marker="|", color="black", s=90)
    axes.set(xlabel=TIME, ylabel="row of x", title="Cropped beats in one tensor; the bars mark their lengths")
    axes.locator_params(integer=True)
    figure.colorbar(image, label=VALUE)
    show(figure, "A padded batch as an image. Each row is coloured up to its length, and zero after it.")


def framed_beat(beat: np.ndarray, frames: Any, steps: int) -> None:
    figure, (axes,) = _panels(1, 1, 8, 2.8)
    axes.plot(beat, color="grey", linestyle=":", label="x, whose padding here is the rest of the beat")
    for step, values in enumerate(np.asarray(frames)):
        positions = step * len(values) + np.arange(len(values))
        axes.plot(positions, values, ".-", color=COLOURS[step % 2] if step < steps else "black", markersize=4)
    axes.set(xlabel=TIME, ylabel=VALUE, title=f"Length 113 makes {steps} steps, in alternating colours")
    axes.legend(loc="lower center")
    show(figure, "A beat cut into frames. From its length onwards, the frames hold zeros.")


def encoder_traces(while_reading: Any, while_padding: Any) -> None:
    figure, (left, right) = _panels(1, 2, 9, 2.8, sharey=True)
    left.plot(np.arange(1, len(while_reading) + 1), np.asarray(while_reading), ".-")
    left.set(xlabel="real frames", ylabel="coordinates of z", title="Reading more of the beat")
    right.plot(np.asarray(while_padding), ".-")
    right.set(xlabel="frames of junk after the beat", title="Adding padding")
    show(figure, "Four latent coordinates. They should change with the real frames, and stay flat as padding grows.")


def reconstructions(series: Any, mu: Any, sigma: Any, title: str, names: Sequence[str] = ()) -> None:
    columns = min(3, len(series))
    rows = math.ceil(len(series) / columns)
    figure, panels = _panels(rows, columns, 3.6 * columns, 0.9 + 2.1 * rows, sharey=True)
    for row, (axes, values) in enumerate(zip(panels, series, strict=False)):
        _band(axes, mu[row][: len(values)], sigma[row][: len(values)])
        axes.plot(values, color="black", linewidth=0.9, label="real series")
        axes.set(title=names[row] if names else "", xlabel=TIME, ylabel="" if row % columns else VALUE)
        axes.set_xlim(0, max(map(len, series)))
    for axes in panels[len(series) :]:
        axes.remove()
    figure.suptitle(title)
    legend_below(figure, panels[0])
    show(figure, f"{title}: each real series, with the decoder's mean and a band of two standard deviations.")


def nll_curves(sigmas: Any, costs: Mapping[str, Sequence[float]], floor: float) -> None:
    figure, (axes,) = _panels(1, 1, 6.5, 3)
    for (name, values), style in zip(costs.items(), ("-", "--", "-."), strict=True):
        axes.semilogx(np.asarray(sigmas), values, style, label=name)
    axes.axvline(floor, color="grey", linestyle=":", label="SIGMA_FLOOR")
    axes.set(xlabel="σ", ylabel="NLL of one value (nats)", ylim=(-4, 6))
    axes.legend(loc="lower right")
    show(figure, "NLL against sigma for three errors. Two curves have a minimum; with no error it falls without end.")


def penalty_clouds(clouds: Mapping[str, Any]) -> None:
    figure, panels = _panels(1, len(clouds), 10, 2.9, sharex=True, sharey=True)
    for axes, (title, points) in zip(panels, clouds.items(), strict=True):
        axes.scatter(points[:, 0], points[:, 1], s=5)
        axes.set(title=title, xlabel="$z_1$", aspect="equal")
    panels[0].set_ylabel("$z_2$")
    show(figure, f"Four clouds of latent vectors, and their penalties. {'; '.join(clouds)}.")


def learning_curves(history: Mapping[str, Mapping[int, float]]) -> None:
    figure, (left, right) = _panels(1, 2, 10, 3)
    left.plot(list(history["loss"]), list(history["loss"].values()), linewidth=0.4)
    left.set(xlabel="update", ylabel="loss of the batch")
    for name, style in RMSES.items():
        right.plot(list(history[name]), list(history[name].values()), style, label=f"{name} beats")
    right.set(xlabel="update", ylabel="RMSE", ylim=(0, None))
    right.grid(axis="y", alpha=0.4)
    right.legend()
    ends = ", ".join(f"{[*history[name].values()][-1]:.3f} on {name} beats" for name in RMSES if history[name])
    right.set_title(f"At the end: {ends}", fontsize=10)
    show(figure, f"The loss, and the RMSE, against the number of updates. The RMSE ends at {ends}.")


def compared_runs(histories: Mapping[str, Mapping[str, Mapping[int, float]]]) -> None:
    figure, (left, right) = _panels(1, 2, 10, 3.3)
    ends = []
    for (name, history), style in zip(histories.items(), ("-", "--", ":"), strict=False):
        left.plot(list(history["loss"]), list(history["loss"].values()), linewidth=0.5)
        right.plot(list(history["validation"]), list(history["validation"].values()), style + ".", label=name)
        ends += [f"{error:.2f} for {name}" for error in list(history["validation"].values())[-1:]]
    left.set(xlabel="update", ylabel="loss of the batch")
    right.set(xlabel="update", ylabel="validation RMSE", ylim=(0, None))
    right.grid(axis="y", alpha=0.4)
    legend_below(figure, right)
    show(figure, f"The loss and the validation RMSE of each run. The RMSE ends at {'; '.join(ends)}.")


def redrawings(series: Any, drawings: Mapping[str, Any]) -> None:
    """A row for each series, and a column for each drawing that is not None."""
    drawn = {name: rows for name, rows in drawings.items() if rows is not None}
    figure, panels = _panels(
        len(series), len(drawn), 3.6 * len(drawn), 0.8 + 1.5 * len(series), sharex=True, sharey=True
    )
    for at, axes in enumerate(panels):
        row, column = divmod(at, len(drawn))
        name = list(drawn)[column]
        axes.plot(np.asarray(drawn[name][row])[: len(series[row])], color=COLOURS[column], linewidth=1.8)
        axes.plot(series[row], color="black", linewidth=0.9, label="the truth; in colour, what the title says")
        axes.set_title("" if row else name)
    panels[-len(drawn) // 2].set_xlabel(TIME)
    figure.supylabel(VALUE, fontsize=10)
    legend_below(figure, panels[0])
    show(figure, f"{len(series)} real series, each under these drawings: {'; '.join(drawn)}.")


def errors_by_size(errors: Mapping[str, Mapping[int, float]]) -> None:
    figure, (axes,) = _panels(1, 1, 6.5, 3.6)
    said = []
    for (name, by_size), style in zip(errors.items(), ("o-", "s--"), strict=True):
        (line,) = axes.semilogx(list(by_size), list(by_size.values()), style, label=name)
        for size, error in by_size.items():
            above = error == max(other[size] for other in errors.values())
            place: dict[str, Any] = {"xytext": (0, 7 if above else -14), "textcoords": "offset points", "ha": "center"}
            axes.annotate(f"{error:.2f}", (size, error), color=line.get_color(), **place)
        axes.set_xticks(list(by_size), list(map(str, by_size)))
        said.append(f"{name}: " + ", ".join(f"{error:.2f} with {size}" for size, error in by_size.items()))
    axes.minorticks_off()
    axes.margins(y=0.12)
    axes.set(xlabel="numbers for each beat", ylabel="RMSE on the test beats", ylim=(0, None))
    axes.legend()
    show(figure, f"Test RMSE against the latent size. {'. '.join(said)}.")


def cuts(beat: np.ndarray, pieces: Sequence[np.ndarray]) -> None:
    figure, panels = _panels(1, 1 + len(pieces), 12, 2.5, sharex=True, sharey=True)
    panels[0].plot(beat, color="black")
    panels[0].set(title="A beat of ECG5000", ylabel=VALUE)
    for axes, piece in zip(panels[1:], pieces, strict=True):
        axes.plot(piece)
        axes.set_title(f"A cut of {len(piece)} values")
    figure.supxlabel(TIME, fontsize=10)
    show(figure, "One beat, and cuts of it. Each has its spike in another place, and another length.")


def latent_spaces(spaces: Mapping[str, tuple[Any, Any]], labels: np.ndarray) -> None:
    """Per title: two-dimensional latent vectors, and their standard deviations or None."""
    figure, panels = _panels(1, len(spaces), 12, 4.8)
    for axes, (title, (means, deviations)) in zip(panels, spaces.items(), strict=True):
        if deviations is not None:
            for (x, y), (width, height), label in list(zip(means.tolist(), deviations.tolist(), labels, strict=True))[
                ::8
            ]:
                axes.add_patch(Ellipse((x, y), 2 * width, 2 * height, fill=False, color=COLOURS[label], alpha=0.45))
        scatter_classes(axes, means, labels, CLASS_NAMES, 14)
        axes.add_patch(Ellipse((0, 0), 2, 2, fill=False, color="black", linestyle="--"))
        axes.set(title=title, xlabel="$z_1$", ylabel="$z_2$")
        axes.set_aspect("equal", adjustable="datalim")
    figure.suptitle(
        "Outlines are at one standard deviation: dashed for N(0, I), solid for single beats. Scales differ.",
        fontsize=10,
    )
    legend_below(figure, panels[0])
    show(figure, "Three latent spaces, coloured by class. Only in the VAE's is each beat an ellipse, not a point.")


def latent_table(latents: np.ndarray, labels: np.ndarray) -> None:
    rows = [np.flatnonzero(labels == label)[:24] for label in range(len(CLASS_NAMES))]
    edges = np.cumsum([0, *map(len, rows)]) - 0.5
    figure, (axes,) = _panels(1, 1, 10, 3)
    shown = latents[np.concatenate(rows)].T
    image = axes.imshow(shown, aspect="auto", cmap="RdBu_r", vmin=-3, vmax=3, interpolation="nearest")
    axes.vlines(edges[1:-1], -0.5, len(shown) - 0.5, color="black")
    axes.set_xticks((edges[:-1] + edges[1:]) / 2, CLASS_NAMES)
    axes.set(xlabel="one column per beat, grouped by class", ylabel="latent coordinate")
    axes.locator_params(axis="y", integer=True)
    figure.colorbar(image, label="value")
    show(figure, "Latent vectors as columns of an image. Beats of one class should show similar stripes.")


def latent_maps(maps: Mapping[str, np.ndarray], labels: np.ndarray, names: Sequence[str]) -> None:
    figure, panels = _panels(1, len(maps), 5.5 * len(maps), 4.8)
    for axes, (title, points) in zip(panels, maps.items(), strict=True):
        scatter_classes(axes, points, labels, names, 8 if len(labels) > 1000 else 20)
        axes.set(title=f"{title} of {len(labels):,} latent vectors", xlabel=f"{title} 1", ylabel=f"{title} 2")
    legend_below(figure, panels[0])
    show(figure, f"The latent vectors in two dimensions, by {' and by '.join(maps)}, coloured by class.")


def walk(ends: np.ndarray, mu: Any, sigma: Any) -> None:
    figure, panels = _panels(1, len(mu), 13, 2.8, sharex=True, sharey=True)
    for row, axes in enumerate(panels):
        _band(axes, mu[row], sigma[row])
        axes.set_title(f"t = {row / (len(mu) - 1):.2f}")
    for axes, beat in zip((panels[0], panels[-1]), ends, strict=True):
        axes.plot(beat, color="black", linewidth=0.9, label="real beat")
    panels[0].set_ylabel(VALUE)
    panels[len(panels) // 2].set_xlabel(TIME)
    legend_below(figure, panels[0])
    show(figure, "Beats decoded along a straight line in the latent space, from a normal beat to an R-on-T beat.")


def class_table(labels: np.ndarray, groups: np.ndarray, group_names: Sequence[str], group_title: str) -> None:
    counts = np.zeros((len(CLASS_NAMES), len(group_names)), dtype=int)
    np.add.at(counts, (labels, groups), 1)
    shares = counts / counts.sum(axis=1, keepdims=True)
    figure, (axes,) = _panels(1, 1, 8, 3.2)
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto"), label="share of the true class")
    for (row, column), count in np.ndenumerate(counts):
        axes.text(
            column, row, str(count), ha="center", va="center", color="white" if shares[row, column] > 0.6 else "k"
        )
    axes.set_xticks(range(len(group_names)), group_names, fontsize=9)
    axes.set_yticks(range(len(CLASS_NAMES)), CLASS_NAMES)
    axes.set(xlabel=group_title, ylabel="true class")
    show(figure, f"Test beats counted by true class (rows) and {group_title} (columns): {counts.tolist()}.")


def score_table(table: Mapping[str, Mapping[str, float]]) -> None:
    """A score that a method does not have is NaN."""
    measures = list(next(iter(table.values())))
    columns = {m: [scores[m] for scores in table.values() if not math.isnan(scores[m])] for m in measures}
    best = {m: (min if m == "RMSE" else max)(columns[m], default=None) for m in measures}
    lines = [f"| Method | {' | '.join(measures)} |", "| --- " * (len(measures) + 1) + "|"]
    for name, scores in table.items():
        cells = [f"**{scores[m]:.3f}**" if scores[m] == best[m] else f"{scores[m]:.3f}" for m in measures]
        lines.append(f"| {name} | {' | '.join(cells).replace('nan', '–')} |")
    text = "\n".join([*lines, "", "The best of each column is in bold."])
    display({"text/markdown": text, "text/plain": text}, raw=True)


def strip(beats: Beats, drawn: np.ndarray, alarms: np.ndarray, seed: int) -> None:
    """18 normal beats and 6 others, in a random order."""
    rng, is_normal = np.random.default_rng(seed), beats.labels == NORMAL
    picks = [
        rng.choice(np.flatnonzero(kind), count, replace=False) for kind, count in ((is_normal, 18), (~is_normal, 6))
    ]
    shown = rng.permutation(np.concatenate(picks))
    figure, panels = _panels(3, 1, 12, 5.4, sharey=True)
    for axes, row in zip(panels, np.split(shown, 3), strict=True):
        axes.plot(drawn[row].ravel(), color=COLOURS[5], linewidth=2.2, label="as the detector redraws it")
        axes.plot(beats.values[row].ravel(), color="black", linewidth=0.9, label="real beat")
        for at in np.flatnonzero(alarms[row]).tolist():
            axes.axvspan(at * LENGTH, (at + 1) * LENGTH, color=COLOURS[1], alpha=0.2, linewidth=0)
            axes.text(
                (at + 0.5) * LENGTH, 0.88, "ALARM", transform=axes.get_xaxis_transform(), ha="center", weight="bold"
            )
        axes.set_xticks((np.arange(len(row)) + 0.5) * LENGTH, [CLASS_NAMES[label] for label in beats.labels[row]])
        axes.set(xlim=(0, len(row) * LENGTH), ylabel=VALUE.replace(" ", "\n"))
        axes.margins(y=0.15)
        axes.tick_params(axis="x", length=0)
    figure.suptitle("Under each beat is its label, which the alarm does not see", fontsize=11)
    legend_below(figure, panels[0])
    caught, false = (alarms[kind].sum() for kind in picks[::-1])
    show(
        figure, f"A strip of 24 beats. The alarm sounds for {caught} of 6 abnormal ones and {false} of 18 normal ones."
    )


def anomalies(curves: Mapping[str, tuple[np.ndarray, ...]], is_anomaly: np.ndarray) -> None:
    """Per method: scores, false-positive rates and true-positive rates. The histogram is of the first method."""
    figure, (left, right) = _panels(1, 2, 12, 3.6)
    first = next(iter(curves))
    scores = np.clip(np.nan_to_num(curves[first][0]), 1e-4, 1e4)
    bins = np.geomspace(scores.min(), 1.01 * scores.max(), 60).tolist()
    left.hist(scores[~is_anomaly], bins, alpha=0.7, label="normal test beats")
    left.hist(scores[is_anomaly], bins, alpha=0.7, label="all other test beats")
    left.set(xscale="log", xlabel="anomaly score", ylabel="beats", title=first)
    left.legend()
    areas = []
    for (name, (_, false_rate, true_rate)), style in zip(curves.items(), ("-", "--", ":"), strict=True):
        areas.append(f"{name}: AUC {np.trapezoid(true_rate, false_rate):.3f}")
        right.plot(false_rate, true_rate, style, label=areas[-1])
    right.set_xscale("symlog", linthresh=0.01)  # Good detectors differ only at small rates.
    right.set_xticks([0, 0.01, 0.1, 1], ["0", "0.01", "0.1", "1"])
    right.set(xlabel="false-positive rate (logarithmic above 0.01)", ylabel="true-positive rate", title="ROC curves")
    right.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    show(figure, f"Anomaly scores of normal and other beats, and ROC curves. {'; '.join(areas)}.")
