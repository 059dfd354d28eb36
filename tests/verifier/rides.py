"""A small taxi service whose spec has a hole: nobody needs to be served late in a run."""

FILES = {
    "rides.adsl": """\
simulator "simulator.py"

component Request
  attribute waited
    type number

component Car
  attribute busy
    type bool

ensemble Match per Car
  name "match"
  parameter speed
    type number
    range 1..4

ensemble Decline
  name "decline"

beyond-control Car[] cars

periodically assign Request[]
  into ensembles Match, Decline
  as assign

metric served

am_interface Dispatcher(rides.Base)
""",
    "rides.fcdsl": """\
initial state "Day"
  runs: 12

initial state "Another day"
  random_seed: 100
  runs: 12

maximize served

constraint "A car takes one request, and only when it is free." as one-rider
  forall c in Cars: |Match[c]| == 0 or |Match[c]| == 1 and not c.busy

constraint "Someone is served in half of the steps." as service
  within(0.5 * MAX, MAX) sum(c in Cars: |Match[c]|) >= 1

constraint "There are cars." as cars
  |Cars| > 0
""",
    "simulator.py": """\
from pytest_fcl import Outcome


def simulate(random):
    free_at, served = {"a": 0, "b": 0, "c": 0}, 0
    for step in range(16):
        cars = [{"id": name, "busy": step < time} for name, time in free_at.items()]
        requests = [{"id": f"r{step}-{n}", "waited": 0} for n in range(random.randint(1, 2))]
        for one in (yield {"Requests": requests, "cars": cars}):
            if one.ensemble == "Match":
                free_at[one.instance["id"]] = step + 4 / one.parameters["speed"]
                served += 1
    return Outcome(None, {"served": served})
""",
    "good.py": """\
from rides import Base


class Dispatcher(Base):
    def assign(self, components, environment, group_ids, step):
        free = [car for car in environment.cars if not car.busy]
        for request in components:
            if free:
                environment.assign_group(request, f"match {free.pop().id}", speed=2)
            else:
                environment.assign_group(request, "decline")
""",
}
FILES["lazy.py"] = FILES["good.py"].replace("if free:", "if free and step <= 12:")
FILES["slow.py"] = FILES["good.py"].replace("speed=2", "speed=1")


def write(folder):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder
