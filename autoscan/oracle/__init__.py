"""Pure functions that say whether a target agreed with the reference."""
