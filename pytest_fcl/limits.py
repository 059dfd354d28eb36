"""The stated limits. Input past one of them is refused."""

import os
import sys

TEXT_FILE_BYTES = 2_000_000
"""A spec, a description, a template, a YAML file or an AM."""

YAML_DEPTH = 32

SPEC_MISTAKES = 1_000
"""Reading a spec file stops after this many."""
STATE_RUNS = 100_000_000
DEFAULT_RUNS = 100
SAMPLE_RUNS = 2_000
"""A sample grows up to this while a share or a target is open."""
HIGH_SHARE_RUNS = 100_000
"""A share above 99.5% gets more, up to this."""
SEED = 2**64
EXPERIMENT_REPEATS = 10_000

FORMULA_DEPTH = 64
FORMULA_PARTS = 20_000
"""With definitions written out."""

TRACE_FILE_BYTES = 2_000_000_000
TRACE_LINE_BYTES = 50_000_000
LOG_ROWS = 50_000_000
"""Of a Parquet file, whose size says little."""
LOG_COMPONENT_ROWS = 120_000_000
"""The components of a log that are alive in a row, summed over its rows."""

RUN_STEPS = 100_000
STEP_COMPONENTS = 100_000
RUN_COMPONENT_STEPS = 5_000_000
"""These three bound one simulated run."""

REPLY_BYTES = 1_000_000
FEEDBACK_CHARACTERS = 3_900
FREE_DISK_BYTES = 20_000_000
"""With less room than this, no model is asked."""

AM_CALL_SECONDS = 5.0
"""The default of `--fcl-timeout`."""
TIMEOUT_SECONDS = 86_400
"""The longest that a time limit can be set to. Far longer ones overflow the system's timers."""
AM_STEP_MILLISECONDS = 10
"""The CPU time that the feedback loop allows for each step of a run, beyond that of one call."""
AM_IMPORT_SECONDS = 60
"""For all the libraries that an AM imports. They do not count towards a call."""
AM_MEMORY_BYTES = 1_000_000_000
AM_OUTPUT_BYTES = 2_000_000
"""Printed in one step."""
AM_TRACED_TURNS = 50_000
"""Calls and rounds of loops in a run. Tracing makes an AM that computes much many times slower."""
AM_REPLY_BYTES = 20_000_000
"""One step's assignments."""

SIMULATOR_STEP_SECONDS = 30
"""Between two states."""
SIMULATOR_LOAD_SECONDS = 60

FALLBACK_WAIT_SECONDS = 30.0
"""In a verified run, a fallback covers an AM's timeouts until they have taken this long."""
CORES = 16
"""The most that a command uses at once."""


def usable_cores() -> int:
    if sys.platform == "linux":
        return min(len(os.sched_getaffinity(0)), CORES)
    return min(os.cpu_count() or 1, CORES)
