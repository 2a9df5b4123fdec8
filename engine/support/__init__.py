"""What the core leans on, kept out of its reading path. None of it is needed to follow backprop."""
