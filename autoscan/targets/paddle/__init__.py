"""The one layer that talks to Paddle. Its functions run in workers, and import Paddle when called."""
