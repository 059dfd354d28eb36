"""The text of FCL: its grammar, its types, and the core nodes that it is rewritten into."""
