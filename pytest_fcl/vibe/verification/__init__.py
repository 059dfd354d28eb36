"""Verifying in a child process, which has no keys, and whose global state a simulator may touch."""
