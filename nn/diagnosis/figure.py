"""A matplotlib figure that needs no pyplot. Importing this file loads matplotlib."""

import io

try:
    from matplotlib.figure import Figure
except ImportError:
    raise ImportError(
        'plots need `pip install matplotlib`; in a clone, pip install ".[plot]"'
    ) from None


class NotebookFigure(Figure):
    """A notebook shows a plain Figure only once pyplot has been used. This one shows itself."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()
