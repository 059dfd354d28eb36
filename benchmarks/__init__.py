"""Run them all with `make bench`."""
