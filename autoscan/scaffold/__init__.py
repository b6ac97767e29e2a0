"""Writing the first draft of an op's tester, for `autoscan new`."""
