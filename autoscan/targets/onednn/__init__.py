"""oneDNN, under either IR."""
