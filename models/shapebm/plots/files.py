"""Drawing a figure in the common style, and encoding it as SVG, PDF or PNG."""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

from shapebm.errors import ShapeBMError

_DOTS_PER_INCH = 200
_CREATION_DATES = {".svg": "Date", ".pdf": "CreationDate", ".png": "Creation Time"}

# Matplotlib's own font lacks Chinese, Japanese and Korean, which class names may be in.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Arial Unicode MS",
)
_style_lock = threading.Lock()  # Matplotlib's settings are global


@contextmanager
def figure_style() -> Iterator[None]:
    """Apply the common style. Text is saved as text, and dollar signs do not start mathematics."""
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]
    with _style_lock, matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(
            {
                "font.family": [*fonts, "sans-serif"],
                "font.size": 10,
                "axes.titlesize": 10,
                "figure.titlesize": 11,
                "figure.labelsize": 9,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "legend.frameon": False,
                "figure.constrained_layout.use": True,
                # Viewers blur an image of a few pixels, so it is enlarged when it is written.
                "image.interpolation": "nearest",
                "text.parse_math": False,
                "svg.fonttype": "none",
                "pdf.fonttype": 42,
            }
        )
        yield


def encode_figure(draw: Callable[[], Figure], suffix: str) -> bytes:
    """Call `draw`, and encode its figure in the format of `suffix`, on a page that fits it."""
    if (suffix := suffix.lower()) not in _CREATION_DATES:
        raise ShapeBMError("the name of a figure must end in .svg, .pdf or .png")
    file = io.BytesIO()
    with figure_style():
        draw().savefig(
            file,
            format=suffix[1:],
            dpi=_DOTS_PER_INCH,
            bbox_inches="tight",
            metadata={_CREATION_DATES[suffix]: None},
        )
    return file.getvalue()
