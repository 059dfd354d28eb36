"""Runs as columns, and the ways to get them from outside input."""
