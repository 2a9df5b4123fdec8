"""explain(y): the stepper, as one page that needs no network and no kernel.

passes      every step of the forward and the backward pass, worded
pictures    every level and stretch, with its layout and its source code
stepper     the page that holds both, and how it shows itself in a notebook
assets/     the scripts that walk through them; they do no calculus and no layout
"""
