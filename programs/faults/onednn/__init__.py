"""The faults of oneDNN, under either IR."""
