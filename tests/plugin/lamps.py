"""A tiny system for the plugin's tests: lamps that are lit or dark for a few steps."""

import json
import shlex
import textwrap

ADSL = """
simulator "simulator.py"

component Lamp
  attribute watts

component Room
  attribute luck
  attribute mode

ensemble Lit
  name "lit"
ensemble Dark
  name "dark"
ensemble Spare
  name "spare"

beyond-control Room room "The room"

periodically assign Lamp[] "The lamps" into ensembles Lit, Dark, Spare as assign

am_interface Smart(lighting.Lighting)
"""

SIMULATOR = """
from pytest_fcl import Outcome

def simulate(random, lamps=2, steps=4, mode=""):
    room = {"id": "room", "luck": random.random(), "mode": mode}
    state = {"Lamps": [{"id": f"l{n}", "watts": 10} for n in range(1, lamps + 1)], "room": room}
    lit = 0
    for _ in range(steps):
        assignments = yield state
        lit += sum(one.ensemble == "Lit" for one in assignments)
    return Outcome(state, {"lit": lit, "luck": room["luck"], "absent": None})
"""

STATE = 'initial state "Night"\n  random_seed: 1\n  runs: 6\n'
GETS_LIT = """
constraint "Every lamp is lit at some time." as gets-lit
  forall l in Lamps: eventually l in Lit
"""
NO_SPARE = """
constraint "No lamp is spare." as no-spare
  |Spare| == 0
"""
SPEC = STATE + GETS_LIT + NO_SPARE

GENERIC = {"loads", "runs-cleanly", "known-groups", "assigns-once"}
XDIST = "-pxdist.plugin"
HTML = ("-ppytest_html.plugin", "-ppytest_metadata.plugin", "--html=report.html")


def am(group='"lit"', before="pass"):
    """An AM that assigns on line 8, if `before` is one line."""
    return f"""\
import os, random, sys, time
from lighting import Lighting

class Smart(Lighting):
    def assign(self, components, environment, group_ids, step):
{textwrap.indent(before, " " * 8)}
        for lamp in components:
            environment.assign_group(lamp, {group})
"""


def files(spec=SPEC, simulator=SIMULATOR):
    return {"lamps.adsl": ADSL, "lamps.fcdsl": spec, "simulator.py": simulator}


def project(spec=SPEC, simulator=SIMULATOR, **others):
    """The keywords for the `verify` fixture. Other files go by the stem of their name."""
    python = {f"{stem}.py": text for stem, text in others.items()}
    return {"spec": "lamps.fcdsl", "files": files(spec, simulator) | python}


def write(folder, source, spec=SPEC, simulator=SIMULATOR):
    folder.mkdir(exist_ok=True)
    for name, text in (files(spec, simulator) | {"generated.py": source}).items():
        (folder / name).write_text(text, encoding="utf-8")
    return ["--am=generated.py", "--spec=lamps.fcdsl", "--fcl-report=report.json"]


def printed_arguments(item):
    """Those of the command at the end of a failure."""
    program, *arguments = shlex.split(item.message.rpartition("\nReproduce: ")[2])
    assert program == "pytest"
    return [*arguments, "--fcl-report=report.json"]


def report_json(run):
    return json.loads((run.folder / "report.json").read_text(encoding="ascii"))
