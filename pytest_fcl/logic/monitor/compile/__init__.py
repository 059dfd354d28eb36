"""Compiles constraints into the Python function that takes a step."""
