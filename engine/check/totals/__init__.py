"""Compares the gradients of a whole function with its measured slopes.

problem.py    the function and its inputs, and the three sources of gradients
rounding.py   how much rounding a comparison must allow for
compare.py    the comparison, input by input or along random directions
"""
