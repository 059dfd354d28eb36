"""The paper's experiment: many loops, and what they add up to."""
