"""The AM: its file, its base class, and the places where it runs."""
