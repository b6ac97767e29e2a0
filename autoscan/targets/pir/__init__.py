"""Paddle 3's new IR."""
