"""Saved inference models, read into programs."""
