"""A SimPy model of electric taxis in a city. It knows nothing of pytest-fcl.

Time is in seconds, and places are (x, y) in km.
"""

import math
from dataclasses import dataclass

import simpy
from driving import CRUISING_SPEED, WORST_TRAFFIC, battery_for, seconds_for

SIZE = 6.0
STATION = (1.5, 4.5)
DEPOT = (4.0, 2.0)
PLUGS = 2
CHARGE_A_MINUTE = 5


@dataclass
class Car:
    id: str
    position: tuple[float, float]
    battery: float
    state: str = "free"
    destination: tuple[float, float] | None = None


@dataclass
class Request:
    id: str
    origin: tuple[float, float]
    destination: tuple[float, float]
    booked: bool
    appeared: int
    waited: int = 0
    state: str = "open"


class City:
    def __init__(self, random, car_count, closing_time):
        self.env = simpy.Environment()
        self.random = random
        self.cars = [
            Car(f"car{number}", self._anywhere(), random.uniform(50, 70))
            for number in range(1, car_count + 1)
        ]
        self.requests = []
        self.traffic = random.uniform(0.8, 1.0)
        self.calls = 0
        self.waits = []
        self._period_end = 0
        self._closing_time = closing_time
        self.env.process(self._street_calls())
        self.env.process(self._trains())

    def run(self, seconds):
        """Let one period pass. The traffic is the same throughout it."""
        self._period_end = self.env.now + seconds
        change = self.random.uniform(-0.1, 0.1) + 0.2 * (0.9 - self.traffic)
        self.traffic = min(1.0, max(WORST_TRAFFIC, self.traffic + change))
        self.requests = [one for one in self.requests if one.state != "aboard"]
        self.env.run(until=self._period_end)
        for request in self.requests:
            request.waited = self._period_end - request.appeared

    def dispatch(self, car, request, speed):
        car.state, car.destination, request.state = "busy", request.destination, "matched"
        self.env.process(self._ride(car, request, speed))

    def decline(self, request):
        self.requests.remove(request)

    def cruise(self, car, goal):
        self.env.process(self._drive_for_the_period(car, goal, CRUISING_SPEED))

    def charge(self, car, seconds):
        if car.position == DEPOT:
            car.battery = min(100.0, car.battery + CHARGE_A_MINUTE * seconds / 60)
        else:
            self.cruise(car, DEPOT)

    def _street_calls(self):
        while True:
            yield self.env.timeout(self.random.uniform(0, 3 * 60))
            self._call(self._anywhere(), booked=False)

    def _trains(self):
        while True:
            yield self.env.timeout(self.random.uniform(7 * 60, 11 * 60))
            for booked in (True, True, False):
                self._call(STATION, booked)

    def _call(self, origin, booked):
        """The dispatcher learns of a call when the period ends."""
        if self.env.now < self._closing_time:
            self.calls += 1
            request = Request(f"r{self.calls}", origin, self._anywhere(), booked, self._period_end)
            self.requests.append(request)

    def _ride(self, car, request, speed):
        yield from self._drive(car, request.origin, speed)
        request.state = "aboard"
        self.waits.append(self.env.now - request.appeared)
        yield from self._drive(car, request.destination, speed)
        car.state, car.destination = "free", None

    def _drive(self, car, goal, speed):
        while car.position != goal:
            yield from self._drive_for_the_period(car, goal, speed)

    def _drive_for_the_period(self, car, goal, speed):
        """The car is moved first, as nobody looks at it before the period ends."""
        needed = seconds_for(math.dist(car.position, goal), speed, self.traffic)
        seconds = min(needed, self._period_end - self.env.now)
        if car.battery > 0:
            car.position = _on_the_way(car.position, goal, seconds, needed)
            car.battery = max(0.0, car.battery - battery_for(seconds, speed))
        else:
            seconds = self._period_end - self.env.now
        yield self.env.timeout(seconds)

    def _anywhere(self):
        return self.random.uniform(0, SIZE), self.random.uniform(0, SIZE)


def _on_the_way(start, goal, seconds, needed):
    if seconds == needed:
        return goal
    return tuple(a + (b - a) * seconds / needed for a, b in zip(start, goal, strict=True))
