"""The evaluator that judges whole traces at once, with NumPy."""
