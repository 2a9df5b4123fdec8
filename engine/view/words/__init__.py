"""What the views say, written once for the terminal, the picture and the page.

text        numbers, counts and lists as words; how wide a text is
formulas    an op and its derivatives, in the user's names
equation    the line that states one use of the chain rule
reasons     the sentences that say why a step comes now, and what it means
"""
