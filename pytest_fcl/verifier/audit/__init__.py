"""Asks what else a spec would accept, by spoiling the decisions of a valid AM."""
