"""A small system for the loop's tests. On about one seed in ten, and not on its own, it surges."""

ADSL = """
description "pumps.md"
simulator "simulator.py"
component Pump
  attribute pressure
    type number
ensemble Run
  name "run"
ensemble Rest
  name "rest"
periodically assign Pump[] "All pumps" into ensembles Run, Rest as assign_pumps
am_interface Control(plant.Base)
"""

HIGH = "A pump above 50 bar rests."
LOW = "A pump at 50 bar or less runs."

STATES = """
initial state "Day"
  random_seed: 2
  runs: 2
initial state "Night"
  random_seed: 5
  runs: 2
"""

FCDSL = f"""{STATES}
constraint "{HIGH}" as high
  forall p in Pumps: p.pressure > 50 implies p in Rest
constraint "{LOW}" as low
  forall p in Pumps: p.pressure <= 50 implies p in Run
"""

SIMULATOR = """
from pytest_fcl.adaptation.protocol import Outcome

def simulate(random):
    surge = random.random() < 0.1
    pumped = 0
    for pressure in (10, 60, 99 if surge else 20):
        assignments = yield {"Pumps": [{"id": "p1", "pressure": pressure}]}
        pumped += sum(assignment.ensemble == "Run" for assignment in assignments)
    return Outcome(metrics={"pumped": pumped})
"""

FILES = {
    "pumps.adsl": ADSL,
    "pumps.fcdsl": FCDSL,
    "pumps.md": "Pumps move water.",
    "simulator.py": SIMULATOR,
}


def am(group):
    return f"""from plant import Base

class Control(Base):
    def assign_pumps(self, components, environment, group_ids, step):
        for pump in components:
            environment.assign_group(pump, {group})
"""


def reply(source):
    return f"Here is my manager.\n\n```python\n{source}```\n"


VALID = am('"rest" if pump.pressure > 50 else "run"')
ALWAYS_RUNS = am('"run"')
ALWAYS_RESTS = am('"rest"')
FITS_OWN_SEEDS = am('"rest" if step == 2 else "run"')
UNKNOWN_GROUP = am('"sleep" if step == 1 else "run"')
