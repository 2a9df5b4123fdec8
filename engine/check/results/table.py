"""A table of verdicts that prints as text, and shows as HTML in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import Generic, Protocol, TypeVar

SHOWN = 60  # the most rows that are printed


class Verdict(Protocol):
    """One row of a table."""

    @property
    def passed(self) -> bool: ...

    def cells(self) -> Sequence[str]: ...


R = TypeVar("R", bound=Verdict)


class Table(Generic[R]):
    """Rows under headings."""

    rows: list[R]

    @property
    def columns(self) -> Sequence[str]:
        """The headings, which each kind of table has to give."""
        raise NotImplementedError

    def shown(self, most: int = SHOWN) -> list[R]:
        """At most so many rows, in their order. Rows that passed are the first to be left out."""
        chosen = sorted(range(len(self.rows)), key=lambda number: self.rows[number].passed)[:most]
        return [self.rows[number] for number in sorted(chosen)]

    def footnote(self) -> str:
        """The text under the table."""
        return f"and {len(self.rows) - SHOWN} more rows" if len(self.rows) > SHOWN else ""

    def __repr__(self) -> str:
        table = [self.columns, *(row.cells() for row in self.shown())]
        widths = [max(map(len, column)) for column in zip(*table)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        return "\n".join([*lines, self.footnote()]).rstrip()

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Sequence[str], style: str = "") -> str:
            start = f'<{tag} style="text-align:left;padding:.2em .8em;{style}">'
            return f"<tr>{''.join(f'{start}{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        failed = "font-weight:bold;background:#d6272833"
        body = [line("td", row.cells(), "" if row.passed else failed) for row in self.shown()]
        footnote = escape(self.footnote())
        # The classes keep a notebook from reading a label with dollar signs as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore" style="border-collapse:collapse">'
            f"<thead>{line('th', self.columns)}</thead><tbody>{''.join(body)}</tbody></table>"
            f"{footnote and f'<p>{footnote}</p>'}"
        )
