"""The incremental evaluator, which takes a run one step at a time."""
