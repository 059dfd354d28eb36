"""The constraint verifier: has runs made, judges them, and reaches the verdicts."""
