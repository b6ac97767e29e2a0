"""Testers, cases and models, as trials."""
