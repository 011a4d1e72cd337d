"""Draws the figure of a fit with Matplotlib. The engine says what is in it, as for the report."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from evolute._optional import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Fields: TypeAlias = Mapping[str, Any]

_MOST_ACROSS = 4
# Beyond so many rows, error bars would hide them.
_MOST_BARS = 400


def draw(outputs: Sequence[Fields]) -> "Figure":
    """A figure in which each panel of each output stands above its residuals."""
    panels = [(output, panel) for output in outputs for panel in output["panels"]]
    across = min(len(panels), _MOST_ACROSS)
    down = math.ceil(len(panels) / across)
    width, height = {1: (6.4, 5.0), 2: (5.0, 4.4)}.get(len(panels), (3.4, 3.2))
    pyplot = require("matplotlib.pyplot", "plot()")
    figure: Figure = pyplot.figure(figsize=(width * across, height * down), layout="constrained")
    grid = figure.add_gridspec(down, across)
    for index, (output, panel) in enumerate(panels):
        pair = grid[divmod(index, across)].subgridspec(2, 1, height_ratios=[3, 1], hspace=0)
        above = figure.add_subplot(pair[0])
        below = figure.add_subplot(pair[1], sharex=above)
        _draw_panel(output, panel, above, below)
    hidden = [
        f"{count} more {what} are not shown."
        for what, field in [("groups", "hidden_series"), ("rows", "hidden_rows")]
        if (count := sum(output[field] for output in outputs))
    ]
    if hidden:
        figure.supxlabel(" ".join(hidden), fontsize="small")
    return figure


def _plain(text: str) -> str:
    """Matplotlib would read what lies between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def _draw_panel(output: Fields, panel: Fields, above: "Axes", below: "Axes") -> None:
    marks = []
    below.axhline(0, color="gray", linewidth=0.8)
    for index, series in enumerate(panel["series"]):
        colour = f"C{index}"
        is_crowded = len(series["x"]) > _MOST_BARS
        dots: dict[str, Any] = {"color": colour, "markersize": 1.5 if is_crowded else 3.5}
        if series["lower"]:
            band = (series["grid"], series["lower"], series["upper"])
            above.fill_between(*band, color=colour, alpha=0.2, linewidth=0)
        above.plot(series["grid"], series["curve"], color=colour, linewidth=1.2, zorder=3)
        bars = {} if is_crowded else {"xerr": series["x_errors"], "yerr": series["y_errors"]}
        bars = {name: errors for name, errors in bars.items() if errors}
        marks.append(
            above.errorbar(series["x"], series["y"], fmt="o", lw=1, capsize=3, **bars, **dots)
        )
        below.plot(series["x"], series["residuals"], "o", **dots)
    labels = [_plain(series["label"] or "") for series in panel["series"]]
    if len(labels) > 1:
        above.legend(marks, labels, fontsize="small")
    else:
        above.set_title(labels[0], fontsize="medium")
    low, high = panel["y_range"]
    if panel["y_log"]:
        margin = (high / low) ** 0.05
        above.set(yscale="log", ylim=(low / margin, high * margin))
    elif high > low:
        above.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    above.set(xscale="log" if panel["x_log"] else "linear", ylabel=_plain(output["y_label"]))
    above.tick_params(which="both", labelbottom=False)
    reach = max(map(abs, below.get_ylim()))
    below.set(xlabel=_plain(output["x_label"]), ylabel=output["residual_label"])
    if output["x_is_date"]:
        # Matplotlib counts its dates from the same day.
        dates = require("matplotlib.dates", "plot()")
        below.xaxis.set_major_locator(ticks := dates.AutoDateLocator())
        below.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks))
        below.set_xlabel(_plain(output["x_label"].rpartition(" (")[0]))
    below.set_ylim(-1.1 * reach, 1.1 * reach)
