"""Wraps the SimPy model: each step of the AM is a minute of its time."""

from statistics import fmean

from city import DEPOT, PLUGS, STATION, City

from pytest_fcl import Outcome

STEPS = 60
STEP_SECONDS = 60
CLOSING_TIME = 50 * 60


def simulate(random, car_count: int):
    city = City(random, car_count, CLOSING_TIME)
    for _ in range(STEPS):
        assignments = yield state(city)
        carry_out(city, assignments)
        city.run(STEP_SECONDS)
    served = 100 * len(city.waits) / city.calls
    wait = fmean(city.waits) if city.waits else None
    return Outcome(state(city), {"served": served, "wait": wait})


def state(city):
    return {
        "time": city.env.now,
        "step_limit": STEPS,
        "Requests": city.requests,
        "Cars": city.cars,
        "cars": city.cars,
        "city": {"traffic": city.traffic, "station": STATION, "depot": DEPOT, "plugs": PLUGS},
    }


def carry_out(city, assignments):
    """The requests come first, so a car that was just matched is no longer free."""
    for assignment in assignments:
        component, ensemble, car = assignment
        if ensemble == "Match" and car.state == "free":
            city.dispatch(car, component, assignment.parameters["speed"])
        elif ensemble == "Decline":
            city.decline(component)
        elif ensemble == "Cruise" and component.state == "free":
            city.cruise(component, assignment.parameters["towards"])
        elif ensemble == "Charge" and component.state == "free":
            city.charge(component, STEP_SECONDS)
