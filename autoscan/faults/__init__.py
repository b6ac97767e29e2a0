"""What a known fault is: a rule, the failure that it states, and a baseline of accepted ones."""
