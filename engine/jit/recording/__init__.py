"""Recording: run the user's code on stand-ins, and leave their objects as they were."""
