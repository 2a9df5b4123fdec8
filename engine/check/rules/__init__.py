"""Tests the rules of our own ops, which we can read from the graph, and explains a failure.

edges.py      one partial of one node, beside the slope of the op's value
mistakes.py   guesses the mistake from how a wrong slope relates to the true one
causes.py     finds why an input's gradient is wrong: a rule, a kink, a detach or a cut
"""
