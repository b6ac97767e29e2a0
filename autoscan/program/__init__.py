"""Programs as plain data. Nothing here imports Paddle."""
