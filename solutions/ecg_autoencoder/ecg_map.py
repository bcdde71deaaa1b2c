"""The plane of a model with two latent numbers: where the real beats lie, and what the decoder draws elsewhere."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from ecg_plots import TIME, VALUE, legend_below, scatter_classes
from IPython.display import display

from coursekit.errors import CourseError
from coursekit.plots import COLOURS, show
from data_scripts.ecg5000 import CLASS_NAMES, LENGTH, Beats

SKETCHES = 8  # Along each side of the figure.
TILES, TILE = 20, 16  # Along each side of the map that follows the pointer, and the pixels of one.
LOWEST, HIGHEST = -6, 4  # Nearly all values of a beat lie between.
STYLE = """
.beat-map { max-width: 760px; width: 100%; background: white; font: 13px sans-serif }
.beat-map .tile rect { fill: transparent; cursor: crosshair }
.beat-map .tile g { display: none; pointer-events: none }
.beat-map .tile:hover g { display: inline }
.beat-map .tile:hover rect { stroke: black }
.beat-map .tile path { fill: none; stroke: black; stroke-width: 2; vector-effect: non-scaling-stroke }
"""


class BeatMap:
    def __init__(self, model: Any, beats: Beats) -> None:
        self._model, self._labels = model.eval(), beats.labels
        with torch.no_grad():
            self._points = model.encode(torch.tensor(beats.values), torch.full([len(beats.values)], LENGTH)).numpy()
        low, high = np.quantile(np.nan_to_num(self._points), [0.002, 0.998], axis=0)
        margin = 0.08 * (high - low) + 1e-3
        self._corner, self._extent = low - margin, high - low + 2 * margin

    @torch.no_grad()
    def decode(self, points: Any) -> np.ndarray:
        """The beat at each of the points."""
        return self._model.decoder(torch.tensor(np.array(points, np.float32)), LENGTH)[0].numpy()

    def _grid(self, side: int) -> np.ndarray:
        """The centres of side × side tiles, row by row from the bottom."""
        shares = (np.arange(side) + 0.5) / side
        return self._corner + self._extent * np.stack(np.meshgrid(shares, shares), axis=2).reshape(-1, 2)

    def show(self, point: tuple[float, float]) -> None:
        if np.shape(point) != (2,) or np.asarray(point).dtype.kind not in "if" or not np.isfinite(point).all():
            raise CourseError(f"A point of the map is two numbers, such as (0.5, -1.0), not {point!r}.")
        figure, panels = plt.subplot_mosaic(
            "mm.;mmb;mm.", figsize=(10.5, 6), height_ratios=[1, 3, 1], layout="constrained"
        )
        plane, beside = panels["m"], panels["b"]
        scatter_classes(plane, self._points, self._labels, CLASS_NAMES, 12, alpha=0.6)
        centres, (width, height) = self._grid(SKETCHES), self._extent / SKETCHES
        for (x, y), beat in zip(centres, self.decode(centres), strict=True):
            plane.plot(x + width * np.linspace(-0.4, 0.4, LENGTH), y + height * (beat + 1) / 9, "k", linewidth=0.9)
        plane.plot(*point, "*", color=COLOURS[7], markeredgecolor="black", markersize=20)
        (left, bottom), (right, top) = np.minimum(self._corner, point), np.maximum(self._corner + self._extent, point)
        plane.set(xlim=(left, right), ylim=(bottom, top), xlabel="$z_1$", ylabel="$z_2$")
        plane.set_title(f"{len(self._labels):,} beats in two numbers, and what the decoder draws")
        beside.plot(self.decode([point])[0], color="black")
        beside.set(title=f"At the star, ({point[0]:g}, {point[1]:g})", xlabel=TIME, ylabel=VALUE)
        legend_below(figure, plane)
        show(figure, "A map of beats coloured by class, under a grid of decoded beats; and the beat at one point.")

    def explore(self) -> None:
        """Drawn in advance and shown by style rules, so it needs no widgets, scripts or running kernel."""
        side, centres = TILES * TILE, self._grid(TILES)
        every = 1 + len(self._points) // 1000
        pixels = np.nan_to_num((self._points - self._corner) / self._extent * side)[::every]
        parts = [f'<rect width="{side}" height="{side}" fill="none" stroke="grey"/>']
        parts += [
            f'<circle cx="{x:.0f}" cy="{side - y:.0f}" r="2" fill="{COLOURS[label]}"/>'
            for (x, y), label in zip(pixels, self._labels[::every], strict=True)
            if 0 <= x <= side and 0 <= y <= side
        ]
        parts.append(f'<text x="{side + 30}" y="16">Point at the map to decode a beat.</text>')
        heights = np.nan_to_num((HIGHEST - self.decode(centres)) / (HIGHEST - LOWEST) * (side - 50)).round().astype(int)
        for number, ((x, y), beat) in enumerate(zip(centres, heights, strict=True)):
            row, column = divmod(number, TILES)
            strides = " ".join(f"1 {rise}" for rise in np.diff(beat))
            parts.append(
                f'<g class="tile"><rect x="{column * TILE}" y="{side - (row + 1) * TILE}" width="{TILE}" '
                f'height="{TILE}"/><g transform="translate({side + 30} 36)"><text>z = ({x:.2f}, {y:.2f})</text>'
                f'<path transform="scale(2.8 1)" d="M0 {beat[0]}l{strides}"/></g></g>'
            )
        words = "The same map. Pointing at a place shows the beat that the decoder draws there."
        svg = f'<svg class="beat-map" viewBox="-2 -2 760 {side + 4}" role="img" aria-label="{words}">'
        display({"text/html": f"<style>{STYLE}</style>{svg}{''.join(parts)}</svg>", "text/plain": words}, raw=True)
