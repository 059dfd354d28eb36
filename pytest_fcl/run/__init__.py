"""The adaptation loop and the constraint verifier."""
