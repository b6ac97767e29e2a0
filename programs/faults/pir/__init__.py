"""The faults of Paddle 3's new IR."""
