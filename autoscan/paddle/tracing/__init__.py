"""Making a saved model of a tester's function, in a worker."""
