"""The passes from a tape to loops, which do not depend on the processor."""
