"""Results as data, and their forms: terminal, JSON and HTML."""
