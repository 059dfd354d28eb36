"""FCL: formulas, traces, evaluation and explanations."""
