"""Default settings, apart from their types so that `--help` imports next to nothing."""

MODEL = "gpt-5-mini"
OUT = "generated.py"
RUNS_FOLDER = "vibe-runs"
ITERATIONS = 10
TOKEN_BUDGET = 1_000_000
CONFIRM_RUNS = 100
SEARCH_RUNS = 500
PARALLEL_LOOPS = 4

REQUEST_TIMEOUT = 600.0
