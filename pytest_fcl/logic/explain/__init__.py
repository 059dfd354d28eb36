"""Violations as data, and the sentences that tell them."""
