"""What a developer subclasses, and the rules that hang on it."""
