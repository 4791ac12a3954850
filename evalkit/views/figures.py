"""The look shared by every plot: a font with Chinese glyphs, quiet axes, and users' text as typed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#666666", "#B8A800"]
GOOD, BAD, UNKNOWN = COLOURS[0], COLOURS[1], "#999999"


@cache
def _add_font() -> None:
    from matplotlib import font_manager
    from pylopdf_fonts_zh_cn import sans_path

    font_manager.fontManager.addfont(sans_path())


@contextmanager
def figure(
    width: float = 7, height: float = 3.4, columns: int = 1, **options: Any
) -> Iterator[tuple["Figure", Any]]:
    """A figure and its axes to draw on. A cell that ends with the figure shows it; `savefig` saves it.

    Neither pyplot's state nor the user's matplotlib settings are changed.
    """
    import matplotlib
    from matplotlib.figure import Figure

    class NotebookFigure(Figure):
        def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
            import io

            self.savefig(png := io.BytesIO(), format="png", dpi=144)
            return png.getvalue(), {"width": round(width * 96)}

        def __repr__(self) -> str:
            return "<plot>"

    _add_font()
    style: Any = {
        "font.family": ["DejaVu Sans", "Noto Sans SC"],
        "font.size": 9,
        "text.parse_math": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 10,
        "axes.prop_cycle": f"cycler(color={[colour[1:] for colour in COLOURS]})",
        "legend.frameon": False,
    }
    with matplotlib.rc_context(style):
        drawing = NotebookFigure((width, height), layout="constrained", facecolor="white")
        yield drawing, drawing.subplots(1, columns, **options)
        drawing.draw_without_rendering()  # makes the tick labels while the style is in force
