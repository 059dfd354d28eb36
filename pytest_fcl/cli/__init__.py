"""`pytest-fcl`: tools for the author of a spec."""
