"""The faults of the CPU passes, which oneDNN runs too."""
