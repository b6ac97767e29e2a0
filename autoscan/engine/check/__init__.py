"""Running one check, and judging what came back."""
