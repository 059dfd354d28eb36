# The paper's six variants on Dragon Hunt: three forms of feedback, each with two prompts.
spec: dragon.fcdsl
models: [gpt-5-nano-2025-08-07]
feedback: [full, generic, metrics]
prompts:
  - name: with requirements
  - name: without requirements
    requirements: false
repeats: 10
iterations: 10

# The paper's loop plays one game from each initial state, confirms and searches nothing,
# and never restarts.
runs: 1
confirm_runs: 0
search: 0
restart: false

# What the last AM of each loop is then measured on, and against.
evaluation_runs: 100
reference: ../dragon/valid.py
