"""Placing a drawing's labels where they cover nothing.

Free space is known only once the figure is laid out, so an artist moves them as it is drawn.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import IdentityTransform

from treecli.kernels.arrays import Floats
from treecli.system.spans import spans

# All in points.
NAME_SIZE, LABEL_SIZE = 7.0, 5.5
_GAP = 0.9
_SHIFTS = np.array([(x, y) for x in range(-60, 61, 3) for y in np.arange(-25, 25.1, 1.25)])
_FAR = 3.5  # A label moved farther than this from its node gets a leader line.
_PLACES_AT_ONCE = 128


class Lettering(Artist):
    """Keeps labels beside their anchors and off the boxes and each other.

    Args:
        axes: Where the labels are added.
        texts: The labels; the earlier get the better places.
        anchors: (labels, 2) the points that they belong to.
        boxes: (boxes, 2, 2) opposite corners of what must stay clear.
        margins: Points to keep clear around each box.
        colour: Of the labels.
        rows: Whether one unit of y is a row with a name, to be shrunk if the rows are tight.
    """

    zorder = -1  # Before what it moves.

    def __init__(
        self,
        axes: Axes,
        texts: Sequence[str],
        anchors: Floats,
        boxes: Floats,
        margins: Floats,
        colour: str,
        rows: bool,
    ) -> None:
        super().__init__()
        self._on, self._anchors, self._boxes, self._margins = axes, anchors, boxes, margins
        self._rows = rows
        style: dict[str, Any] = {"ha": "center", "va": "baseline", "in_layout": False}
        self._texts = [
            axes.text(x, y, text, fontsize=LABEL_SIZE, color=colour, zorder=4, **style)
            for (x, y), text in zip(anchors, texts, strict=True)
        ]
        self._leaders = Line2D([], [], color=colour, linewidth=0.3, transform=IdentityTransform())
        for artist in (self, self._leaders):
            artist.set_in_layout(False)
            axes.add_artist(artist)

    def draw(self, renderer: Any) -> None:
        """Move the labels; they draw themselves afterwards."""
        to_pixels, point = self._on.transData, renderer.points_to_pixels(1.0)
        size = LABEL_SIZE
        if self._rows:
            pitch = np.ptp(to_pixels.transform([(0, 0), (0, 1)])[:, 1]) / point
            size = min(size, max(2.0, 0.7 * pitch))
            if pitch < NAME_SIZE * 1.15:
                self._on.tick_params(axis="y", labelsize=max(1.0, pitch / 1.15))
        corners = to_pixels.transform(self._boxes.reshape(-1, 2)).reshape(-1, 2, 2) / point
        margins = self._margins[:, None]
        taken = np.hstack([corners.min(axis=1) - margins, corners.max(axis=1) + margins])
        frame = self._on.bbox.get_points() / point
        leaders = [np.empty((0, 2))]
        anchors = to_pixels.transform(self._anchors) / point
        for text, anchor in zip(self._texts, anchors, strict=True):
            text.set_fontsize(size)
            font = text.get_fontproperties()
            width = renderer.get_text_width_height_descent(text.get_text(), font, False)[0]
            half = np.array([width / point / 2 + 0.8, 0.52 * size])
            centre = _free_place(anchor, half, taken, frame, self._on.xaxis_inverted())
            taken = np.vstack([taken, [*(centre - half), *(centre + half)]])
            baseline = centre - (0, 0.27 * size)
            text.set_position(tuple(to_pixels.inverted().transform(baseline * point)))
            nearest = np.clip(anchor, centre - 0.85 * half, centre + 0.85 * half)
            if np.hypot(*(nearest - anchor)) > _FAR:
                leaders.append(np.array([anchor, nearest, (np.nan, np.nan)]) * point)
        self._leaders.set_data(*np.concatenate(leaders).T)


def _free_place(
    anchor: Floats, half: Floats, taken: Floats, frame: Floats, mirrored: bool
) -> Floats:
    """The centre nearest to `anchor` at which a label covers nothing, or else the least."""
    x, y = half + _GAP
    usual = np.array([(-x, y), (x, 0), (-x, -y)]) * (-1 if mirrored else 1, 1)
    away = np.hypot(*np.maximum(np.abs(_SHIFTS) - half, 0).T)
    centres = anchor + np.vstack([usual, _SHIFTS[np.argsort(away, kind="stable")]])
    low, high = centres - half, centres + half
    inside = ((low >= frame[0]) & (high <= frame[1])).all(axis=1)
    near = taken[((taken[:, 2:] > low.min(axis=0)) & (taken[:, :2] < high.max(axis=0))).all(axis=1)]
    covered = np.full(len(centres), np.inf)
    for some in spans(len(centres), _PLACES_AT_ONCE):
        sides = np.minimum(high[some, None], near[:, 2:]) - np.maximum(low[some, None], near[:, :2])
        covered[some] = np.where(inside[some], sides.clip(0).prod(axis=2).sum(axis=1), np.inf)
        if not covered[some].all():
            break
    return np.asarray(centres[covered.argmin()])
