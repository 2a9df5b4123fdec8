"""The intermediate representation: formulas, the tape of one row, and loops over arrays."""
