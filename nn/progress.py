"""A progress bar that appears only when a run turns out to be long and someone is watching."""

import sys
import time
from typing import Any

QUIET_SECONDS = 1.0


class Progress:
    def __init__(self, steps: int, wanted: bool) -> None:
        self.in_notebook = "ipykernel" in sys.modules or "marimo" in sys.modules
        self.steps = steps
        self.watched = wanted and (self.in_notebook or bool(sys.stderr and sys.stderr.isatty()))
        self.started = time.monotonic()
        self.bar: Any = None

    def show(self, done: int, loss: float) -> None:
        if self.bar is None:
            if not self.watched or time.monotonic() - self.started < QUIET_SECONDS:
                return
            from tqdm import tqdm  # here, because its import takes longer than a short run

            # A notebook shows stderr in red, like an error, and cannot take a line away.
            screen, leave = sys.stdout if self.in_notebook else sys.stderr, self.in_notebook
            self.bar = tqdm(total=self.steps, initial=done, unit="step", file=screen, leave=leave)
        self.bar.set_postfix_str(f"loss {loss:.4g}", refresh=False)
        self.bar.update(done - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
