"""Runs a command, and prints its exit status, CPU time, wall time and peak memory.

A child inherits its parent's peak memory, so this parent has to be small.
"""

import os
import sys
import time

start = time.perf_counter()
to_stderr = [(os.POSIX_SPAWN_DUP2, 2, 1)]
process = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=to_stderr)
_, ending, usage = os.wait4(process, 0)
wall = time.perf_counter() - start
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(os.waitstatus_to_exitcode(ending), usage.ru_utime + usage.ru_stime, wall, megabytes)
