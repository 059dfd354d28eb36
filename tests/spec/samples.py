"""A spec with every construct, and ways to load changed copies of it."""

import pytest

from pytest_fcl.errors import SpecError
from pytest_fcl.spec.load import load_spec

ADSL = """\
description "depot.md"
simulator "sim.py"

component Van
  name plate
  attribute state
    name "State"
    description "What it is doing"
    values "idle", "driving"
  attribute load
    type number
  attribute location.x
  attribute location.y
    hidden

component Lorry
  attribute load
  attribute state
    values "idle", "towed"

component Box
  attribute weight

component Person
  plural People

ensemble Idle
  name "idle"
  description "Wait"

ensemble Carrying per Box
  name "carrying"

beyond-control Box[] boxes "The parcels"
beyond-control Person manager

periodically assign Van[], Lorry[] "The fleet"
  if load < 5
  into ensembles Idle, Carrying
  as assign_fleet

metric delivered "Parcels delivered"

strategy "Heavy boxes first.
  Rest otherwise."

am_interface Dispatcher(depot.base.DepotAdaptation)
  also from depot_base
  with obligations
"""

STATE = 'initial state "Morning"\n'

FCDSL = """\
architecture "depot.adsl"

initial state "Morning rush"
  random_seed: 7
  runs: 20
  vans: 2..6
  speed: -0.5..1.5
  weather: ["dry", "wet"]
  strike: false

Busy = {v in Vans | v.state == "driving"}

constraint "Some van drives." as drives in 95% of runs
  eventually |Busy| > 0

constraint "No box is carried twice."
  Most = 1
  forall b in Boxes: |Carrying[b]| <= Most

target "Ten parcels arrive."
  mean delivered >= 10
"""


def write(folder, fcdsl=FCDSL, adsl=ADSL):
    files = {"depot.fcdsl": fcdsl, "depot.adsl": adsl, "depot.md": "Vans carry boxes.\n"}
    for name, text in files.items():
        if text is not None:
            (folder / name).write_bytes(text.encode())
    return folder / "depot.fcdsl"


def load(folder, fcdsl=FCDSL, adsl=ADSL):
    return load_spec(write(folder, fcdsl, adsl))


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def with_formula(formula):
    return f'{STATE}constraint "It holds."\n  {formula}\n'


def mistakes(folder, fcdsl=FCDSL, adsl=ADSL):
    """Each as the text under its carets, and its message."""
    with pytest.raises(SpecError) as caught:
        load(folder, fcdsl, adsl)
    return [(mistake.span.text, mistake.message) for mistake in caught.value.mistakes]


ROBOTS = """\
simulator "robots.py"

component Robot
  attribute position
    type vector
  attribute eta
    type number
    optional

ensemble Drive
  name "drive"
  parameter speed
    type number
    range 0..2.5
  parameter gear
    values "low", "high"

ensemble Push
  name "push"
  parameter force
    description "In newtons"
    type vector
    range -1..1, 0..INF
  parameter times
    type integer
    range 1..3
    optional

ensemble Rest
  name "rest"

periodically assign Robot[] into ensembles Drive, Push, Rest as steer

am_interface Pilot(robots_base.Base)
"""
