"""The child process: it reads a task, carries it out, and writes the answer."""

import gc
import os
import sys
from pathlib import Path

from pytest_fcl.collector import collect_rarely
from pytest_fcl.report.model import error_of
from pytest_fcl.spec.lookup import add_pytest_paths
from pytest_fcl.vibe.json_files import read_json, write_json
from pytest_fcl.vibe.verification.reads import note_reads
from pytest_fcl.vibe.verification.task import ANSWER, READS, TASK, Answer, Task


def main(folder: Path, progress: int) -> None:
    collect_rarely()
    os.set_inheritable(progress, False)
    note_reads(folder / READS)
    try:
        add_pytest_paths()
        # Imported only now, so that the verifier's own files are noted as read.
        from pytest_fcl.vibe.verification.work import carry_out

        answer = carry_out(read_json(folder / TASK, Task), folder / READS, progress)
    except Exception as exception:
        answer = Answer(errors=[error_of(exception)])
    write_json(folder / ANSWER, answer)
    os.write(progress, b"\n")
    gc.freeze()  # This spares a last, slow collection.


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
