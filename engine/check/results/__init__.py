"""What a check hands back.

table.py    a table that shows in the terminal and in a notebook
report.py   the table of gradients, and its plot
errors.py   a fault, and the error that lists faults
"""
