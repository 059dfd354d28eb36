spec: pumps.fcdsl
models:
  - llm_command: cat reply.md && rm reply.md
repeats: 2
iterations: 1
confirm_runs: 0
evaluation_runs: 10
parallel: 1
