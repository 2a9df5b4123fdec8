"""Show real code in a notebook, so that what the course quotes is never out of date."""

import inspect
from collections.abc import Callable
from textwrap import dedent
from typing import Any


class Source:
    """The lines that define some functions. A notebook shows them as highlighted code."""

    def __init__(self, *functions: Callable[..., Any]) -> None:
        pieces = [dedent(inspect.getsource(function)).rstrip() for function in functions]
        self.text = "\n\n".join(pieces)

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        return f"```python\n{self.text}\n```"
