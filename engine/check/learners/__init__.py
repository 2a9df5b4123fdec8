"""Finds the faults in someone else's engine, whose rules we cannot read but can run.

engine.py      how to make their Values, and run their sweep on a tiny graph
uses.py        one way to call one op, such as `2 - a`; and which of those a function makes
trial.py       one such use under test: where it runs, and its true slope
probes.py      the tiny graphs that each show one slip of an op
sweep.py       the tiny graphs that show a slip of the sweep
lines.py       which line of their source to point at
diagnosis.py   runs the probes in an order that puts each fault where it belongs
verdict.py     the verdict for one function
card.py        the report card for a whole class
"""
