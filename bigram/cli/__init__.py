"""The `bigram` command: how it prints its results, and how it reports a mistake."""

import sys
from collections.abc import Sequence
from contextlib import suppress

from bigram.cli.commands import warn
from bigram.cli.options import parser

STDOUT = 1  # its file descriptor


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = parser().parse_args(arguments)
    try:
        if results := options.run(options):
            _print_whole(results)
    except KeyboardInterrupt:
        warn("interrupted")
        return 130  # as a shell reports Ctrl-C
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    except (ValueError, ArithmeticError, ImportError, RuntimeError) as error:
        warn(str(error))
        return 1
    return 0


def _print_whole(text: str) -> None:
    """Print all of it or raise, in the UTF-8 that `read_names` expects on every system."""
    if sys.stdout is not sys.__stdout__:  # a caller in Python has redirected it
        print(text, end="")
        return
    # Not sys.stdout itself, which drops the rest of a short write when Python runs unbuffered.
    # A broken pipe only means that the reader, such as `head`, has had enough.
    with suppress(BrokenPipeError), open(STDOUT, "w", encoding="utf-8", closefd=False) as stdout:
        stdout.write(text)
