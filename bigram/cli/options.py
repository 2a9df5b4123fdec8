"""The options of the `bigram` command."""

import argparse
from collections.abc import Callable
from typing import NoReturn

from bigram.cli import commands


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def parser() -> _Parser:
    top = _Parser(
        prog="bigram",
        description="Learn which letter follows which in a list of names, and invent new ones. "
        "With no command: train on the bundled names and print 20 new ones.",
    )
    top.set_defaults(run=commands.demo)
    subparsers = top.add_subparsers(title="commands", metavar="COMMAND")

    def command(run: Callable[..., str], reads_list: bool) -> Callable[..., object]:
        subparser = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        subparser.set_defaults(run=run)
        if run is not commands.train:
            subparser.add_argument("model", metavar="MODEL", help="a file from `bigram train -o`")
        if reads_list:
            option = subparser.add_argument_group("reading a list of names").add_argument
            option("--column", help='a header, a JSON key, or a number from 1 (default: "name")')
            option("--encoding", help="such as cp1252 (default: UTF-8, or the byte-order mark's)")
        return subparser.add_argument

    option = command(commands.train, reads_list=True)
    option("file", metavar="FILE", nargs="?", help="a list, a table or JSON (default: bundled)")
    option("-o", "--output", metavar="MODEL", help="save the model here")
    option("--model", choices=["neural", "counts"], default="neural", help="default: neural")
    option("--optimizer", choices=["adam", "gd"], help="default: adam")
    option("--steps", type=int, help="at most this many (default: 1,000 for adam, 10,000 for gd)")
    option("--lr", type=float, help="learning rate (default: 1.5 for adam, by the data for gd)")
    option("--l2", type=float, help="add this times the mean squared weight to the loss")
    option("--smoothing", type=float, help="add this to each count (default: 0; 1 with --holdout)")
    option("--holdout", type=float, metavar="FRACTION", help="test on this part of the names")
    option("--seed", type=int, default=0, help="for the weights and the hold-out (default: 0)")
    option("--json", action="store_true", help="print the results as one JSON object")

    option = command(commands.sample, reads_list=True)
    option("-n", type=int, default=20, help="how many (default: 20)")
    option("--seed", type=int, help="the same seed gives the same names")
    option("--temperature", type=float, default=1.0, help="below 1 is tamer, above 1 wilder")
    option("--prefix", default="", help="how each name starts")
    option("--min-length", type=int, help="default: that of the shortest training name")
    option("--max-length", type=int, help="default: that of the longest training name")
    option("--exclude", metavar="FILE", help="never print a name from this list")

    option = command(commands.score, reads_list=True)
    option("names", metavar="NAME", nargs="*", help="names, or the path of one list of names")
    option("--file", help="a list of names, whatever its path looks like")

    option = command(commands.plot, reads_list=False)
    option("-o", "--output", metavar="FILE", required=True, help="a .png, .svg or .pdf file")

    option = command(commands.explain, reads_list=False)
    option("name", metavar="NAME", nargs="?", help="a name whose loss to step through")
    option("--pair", metavar="XY", help=r"or two symbols; . is a name's start or end, \. a dot")
    option("-o", "--output", metavar="FILE", help="an .html file (default: explain-NAME.html)")
    option("--open", action="append", default=[], metavar="BOX", help="start inside this box")
    option("--depth", type=int, help="how many levels of boxes to show open")
    return top
