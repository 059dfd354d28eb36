"""AMs that cannot go on: each gets one fault that names the cause and the line."""

import pytest

from pytest_fcl import FclError, limits
from pytest_fcl.adaptation.case import Case
from pytest_fcl.am.file import AmFile
from tests.adaptation.systems import ALL_FARM, dragon_am, loop_for, play

VALID = dragon_am()
OWN_BASE = "class DragonHuntAdaptation: pass"


@pytest.mark.parametrize(
    ("source", "code", "line", "words"),
    [
        ("\n", "empty", None, "must define `class SmartAdaptation(DragonHuntAdaptation)`"),
        (dragon_am("if step"), "syntax-error", 5, "expected ':'"),
        (f"```python\n{VALID}```\n", "markdown-fence", 1, "Keep only the code"),
        (VALID.replace("SmartAdaptation", "Smart"), "missing-class", None, "classes: `Smart`"),
        (VALID.replace("(DragonHuntAdaptation)", ""), "wrong-base", 3, "does not derive from"),
        (dragon_am(head=OWN_BASE), "copied-base", 3, "defines itself"),
        (VALID.replace("assign_in_cave", "cave"), "missing-method", 3, "lacks `assign_in_cave`"),
        (dragon_am(head="import helper"), "unknown-module", 2, "An AM is one file"),
        (dragon_am(head="import sys; sys.exit(0)"), "exit", 2, "While it was loaded"),
        (VALID + "    def __init__(self, size): pass", "exception", 10, "argument: 'size'"),
        ("x = " + "-" * 100_000 + "1", "syntax-error", None, "syntax error"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 16 else "",
)
def test_an_am_that_does_not_load(source, code, line, words):
    run = play(source)
    (fault,) = run.faults
    assert (fault.constraint, fault.code, fault.line) == ("loads", code, line)
    assert words in fault.message
    assert (run.stopped, run.steps) == ("load", [])


@pytest.mark.parametrize(
    ("statement", "code", "stopped", "words"),
    [
        ("1 / 0", "exception", "exception", "raised ZeroDivisionError: division by zero"),
        ("raise KeyboardInterrupt", "exception", "exception", "raised KeyboardInterrupt"),
        ("raise ValueError('\\x1b[2J', object())", "exception", "exception", "<object object>"),
        ("components[0].hpp", "unknown-attribute", "exception", "Did you mean `hp`?"),
        ("components[0].location", "unknown-attribute", "exception", "`Villager.location`"),
        ("environment.obligations", "unknown-attribute", "exception", "`dragon`"),
        ("environment.dragon.hp = 0", "read-only", "exception", "wrote to `Dragon.hp`"),
        ("del components[0].hp", "read-only", "exception", "`Villager.hp`, which is read-only"),
        ("sys.exit(0)", "exit", "exception", "called `sys.exit`"),
        ("exit()", "exit", "exception", "must not exit"),
        ("os._exit(0)", "exit", "exception", "called `os._exit`"),
        ("os.abort()", "crash", "exception", "crashed its process (Abort"),
        ("input()", "input", "exception", "called `input()`"),
        ("breakpoint()", "breakpoint", "exception", "--fcl-in-process"),
        ("while True: print('x' * 999)", "output", "limit", "printed more than"),
        ("x = [bytes(10**7) for _ in iter(int, 1)]", "memory", "limit", "used up its memory"),
    ],
)
def test_an_am_that_fails_in_a_call(statement, code, stopped, words):
    source = dragon_am(f"if step == 2:\n    {statement}\n{ALL_FARM}", head="import os, sys")
    run = play(source)
    (fault,) = run.faults
    assert (fault.constraint, fault.code, fault.line) == ("runs-cleanly", code, 6)
    assert fault.message.startswith("In step 2, `assign_in_village` ")
    assert fault.message.endswith(f"\n  generated.py:6: {statement}")
    assert words in fault.message
    assert "\x1b" not in fault.message
    assert (run.stopped, len(run.steps), fault.steps) == (stopped, 1, (2, 2))


@pytest.mark.parametrize(
    "endless",
    [
        "while True:\n    step += 1\n    step -= 1",
        "while True:\n    try:\n        time.sleep(9)\n    except BaseException:\n        pass",
        "sum(range(10**15))",
    ],
)
def test_a_call_that_never_returns_is_stopped_at_its_line(endless):
    run = play(dragon_am(f"print('so far')\n{endless}", head="import time"), timeout=0.3)
    (fault,) = run.faults
    assert (run.stopped, fault.code, fault.line) == ("timeout", "timeout", 6)
    assert "within the time limit of 0.3 s" in fault.message
    assert run.output == "so far\n"


def test_the_time_limit_is_for_each_call():
    pause = "time.sleep(0.6 if step == 1 else 0)\n"
    run = play(dragon_am(pause + ALL_FARM, pause, head="import time"), timeout=1)
    assert run.faults == []


def test_an_am_that_stops_its_clock_still_runs_out_of_time(monkeypatch):
    monkeypatch.setattr("pytest_fcl.am.worker_host._GRACE_SECONDS", 0.2)
    source = dragon_am("signal.alarm(0)\ntime.sleep(99)", head="import signal, time")
    assert play(source, timeout=0.3).stopped == "timeout"


def test_a_run_without_an_answer_is_no_pass_and_the_next_run_is_served():
    with loop_for(dragon_am("posix._exit(0)", head="import posix")) as loop:
        for seed in range(2):
            assert "ended its process with status 0" in loop.run(Case(seed)).faults[0].message


@pytest.mark.parametrize("growth", ["self.x = [self.x]", "self.x.append(str(len(self.x)))"])
def test_memory_used_up_in_small_pieces_is_named(monkeypatch, growth):
    monkeypatch.setattr(limits, "AM_MEMORY_BYTES", 80_000_000)
    (fault,) = play(dragon_am(f"self.x = []\nwhile True: {growth}"), timeout=30).faults
    assert fault.code == "memory"
    assert fault.line in (4, 6)  # With no room for a traceback, the method's line is shown.


def test_an_answer_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "AM_REPLY_BYTES", 100_000)
    source = dragon_am(ALL_FARM.replace("components", "components * 20_000"))
    assert [fault.code for fault in play(source).faults] == ["reply-size"]


def test_an_exception_shows_only_the_frames_of_the_am():
    source = dragon_am("decode()", head="import json\ndef decode(): json.loads('{')")
    assert play(source).faults[0].message.splitlines()[1:] == [
        "  generated.py:6: decode()",
        "  generated.py:3: def decode(): json.loads('{')",
    ]


def test_a_method_with_the_wrong_parameters_is_shown():
    (fault,) = play(VALID.replace("group_ids, step", "group_ids", 1)).faults
    assert "takes 4 positional arguments" in fault.message
    assert fault.line == 4


def test_a_talkative_am_may_print_past_the_limit_over_many_steps():
    run = play(dragon_am(f"print('x' * {limits.AM_OUTPUT_BYTES // 10}, step)\n{ALL_FARM}"))
    assert run.faults == []
    assert run.output.startswith("[...]")
    assert run.output.endswith("xx 30\n")
    assert len(run.output) < 2100


def test_each_run_has_its_own_output():
    with loop_for(dragon_am("print(len(components))\n1 / 0")) as loop:
        assert [loop.run(Case(1, {"farmer_count": n})).output for n in (99, 1)] == ["100\n", "2\n"]


ACCENTED = dragon_am(f"print('žluť')\n{ALL_FARM}")


@pytest.mark.parametrize(
    "data",
    [
        ACCENTED.encode("utf-8-sig"),
        ACCENTED.replace("\n", "  \r\n").encode(),
        ACCENTED.rstrip().encode(),
        f"# coding: cp1250\n{ACCENTED}".encode("cp1250"),
    ],
    ids=["bom", "crlf", "no-final-newline", "coding-line"],
)
def test_files_are_read_as_python_reads_them(tmp_path, data):
    (tmp_path / "má am.py").write_bytes(data)
    run = play(AmFile.read(tmp_path / "má am.py"))
    assert run.faults == []
    assert run.output.endswith("žluť\n")


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16", "utf-16-le"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "am.py").write_bytes(ACCENTED.encode(encoding))
    (fault,) = play(AmFile.read(tmp_path / "am.py")).faults
    assert fault.code == "encoding"
    assert "Save it as UTF-8" in fault.message


def test_a_file_that_is_missing_or_too_large_is_refused(tmp_path):
    with pytest.raises(FclError, match="Cannot read"):
        AmFile.read(tmp_path / "am.py")
    (tmp_path / "am.py").write_bytes(b"#" * (limits.TEXT_FILE_BYTES + 1))
    with pytest.raises(FclError, match="larger than the limit"):
        AmFile.read(tmp_path / "am.py")
