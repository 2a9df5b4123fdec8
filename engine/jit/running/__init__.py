"""Running: turn LLVM IR into machine code, and call it."""
