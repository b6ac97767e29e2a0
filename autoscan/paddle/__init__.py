"""Building, loading and running programs. Its functions run in workers, and only `wheel.py` imports Paddle."""
