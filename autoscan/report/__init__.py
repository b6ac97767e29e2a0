"""Consumers of a scan's events."""
