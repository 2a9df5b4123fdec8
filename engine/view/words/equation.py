"""The line that states one use of the chain rule. `steps` and the page fill in the same one."""

from collections import Counter
from collections.abc import Callable, Mapping

from engine.graph import Node
from engine.support.notation import Phrase
from engine.view.words.formulas import Formulas, Slots

# Each clause is a list of pieces: a role, which the page shows as a colour, and a template.
EQUATION = {
    "gradient": [("target", "{operand}.grad")],
    "chain rule": [
        ("", " += "), ("local", "∂{node}/∂{by}"), ("", " × "), ("upstream", "{node}.grad")
    ],
    "formula": [("", " = "), ("local", "{formula}"), ("", " × "), ("upstream", "{node}.grad")],
    "numbers": [("", " = "), ("local", "{local}"), ("", " × "), ("upstream", "{factor}")],
    "product": [("", " = {product}")],
    "change": [("target", "      ({before} → {after})")],
}  # fmt: skip
_TEMPLATES = {name: "".join(text for _, text in pieces) for name, pieces in EQUATION.items()}


def clauses(slots: Mapping[str, str]) -> list[str]:
    """The text of each clause. That of the formula is empty if the op's rule gives none."""
    return [
        template.format_map(slots) if name != "formula" or slots["formula"] else ""
        for name, template in _TEMPLATES.items()
    ]


class Spelling:
    """The names in the steps of one node, as `phrase` gives them."""

    def __init__(
        self, formulas: Formulas, phrase: Callable[[Node | float], Phrase], node: Node
    ) -> None:
        self._node = node
        self.rule = formulas.rule(node)
        self.slots = Slots([*map(phrase, node.operands), phrase(node)])
        self.name = self.slots.bracketed[-1]
        self._repeated: set[Node | float] = set()
        if len(set(node.operands)) < len(node.operands):
            self._repeated = {x for x, count in Counter(node.operands).items() if count > 1}

    def operand(self, index: int) -> str:
        """The name of one operand."""
        return self.slots.bracketed[index]

    def by(self, index: int) -> str:
        """What the slope is taken by. In `x*x` that is one of the two places of x, not x."""
        name = self.operand(index)
        if self._node.operands[index] not in self._repeated:
            return name
        if len(self._node.operands) == 2:
            return f"({('left', 'right')[index]} {name})"
        return f"({name} as operand {index + 1})"

    def formula(self, index: int) -> str:
        """The op's slope by one operand, or "" if only its number is known."""
        return self.slots.fill(self.rule.patterns[index])
