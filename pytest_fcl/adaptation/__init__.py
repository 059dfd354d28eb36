"""The adaptation loop: a simulator or a live system gives a state, and the AM assigns."""
