"""Emitting: write the planned loops as LLVM IR."""
