"""The stated limits. Input past one of them is refused."""

TEXT_FILE_BYTES = 2_000_000
"""A spec, a description, a template, a YAML file or an AM."""

YAML_DEPTH = 32

FORMULA_DEPTH = 64
FORMULA_PARTS = 20_000
"""With definitions written out."""

TRACE_FILE_BYTES = 2_000_000_000
TRACE_LINE_BYTES = 50_000_000

RUN_STEPS = 100_000
STEP_COMPONENTS = 100_000
RUN_COMPONENT_STEPS = 5_000_000
"""These three bound one simulated run."""

REPLY_CHARACTERS = 1_000_000
