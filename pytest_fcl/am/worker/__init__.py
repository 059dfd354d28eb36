"""The side of the AM. It imports little, for the worker starts with nothing loaded."""
