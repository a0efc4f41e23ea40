"""Figures, drawn in one style and only when asked for."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treecli.system.files import write_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness, and two more.
_COLOURS = "0072B2 D55E00 009E73 CC79A7 E69F00 56B4E9 6A3D9A 8C510A C9B800 555555"

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={['#' + colour for colour in _COLOURS.split()]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "treecli",  # The same plot gives the same file.
    "text.parse_math": False,  # A dollar in a name is a dollar.
}
_MOST_VECTOR_MARKERS = 3000
_MOST_VECTOR_CORNERS = 50_000  # A tree of some 6,000 taxa.
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn only if it is saved.

    Attributes:
        caption: What the figure shows and how to read it.
        draw: Draws on the empty matplotlib figure it is given.
        size: Width and height in inches.
    """

    caption: str
    draw: Callable[[Figure], None]
    size: tuple[float, float] = (6.4, 4.0)

    def save(self, path: Any) -> None:
        """Write the figure; the suffix picks SVG, PDF or PNG."""
        write_file(Path(path), [render(self, Path(path).suffix[1:])])

    def _repr_svg_(self) -> str:
        return render(self, "svg").decode()


def render(plot: Plot, file_format: str) -> bytes:
    """Draw a plot as 'svg', 'pdf' or 'png'."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(plot.size, layout="constrained")
        plot.draw(figure)
        _plain_log_ticks(figure)
        _rasterise_crowds(figure)
        content = io.BytesIO()
        figure.savefig(content, format=file_format, metadata=_NO_DATE.get(file_format))
    return content.getvalue()


def _rasterise_crowds(figure: Any) -> None:
    """A vector file of a hundred thousand markers or branches is too heavy to open."""
    for axes in figure.axes:
        for collection in axes.collections:
            if len(collection.get_offsets()) > _MOST_VECTOR_MARKERS:
                collection.set_rasterized(True)
        for line in axes.lines:
            if len(line.get_xdata()) > _MOST_VECTOR_CORNERS:
                line.set_rasterized(True)


def _plain_log_ticks(figure: Any) -> None:
    """Log axes label themselves in mathtext, which the style turns off."""
    from matplotlib.ticker import LogFormatterMathtext, NullFormatter, StrMethodFormatter

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
            axis.set_minor_formatter(NullFormatter())
