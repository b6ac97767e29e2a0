"""`layers`: networks that are drawn with the recipes, written as Python, and saved by Paddle 3 itself."""
