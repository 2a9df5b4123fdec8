"""The passes, each a function from one stage to the next. `pipeline.py` gives their order."""
