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
CHARGE_A_SECOND = 0.1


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
    state: str = "open"
    waited: float = 0


class City:
    def __init__(self, random, car_count, calls_a_minute, closing_time):
        self.env = simpy.Environment()
        self.random = random
        self.cars = [
            Car(f"car{number}", self._anywhere(), random.uniform(15, 65))
            for number in range(1, car_count + 1)
        ]
        self.requests = []
        self.traffic = random.uniform(0.8, 1.0)
        self.calls = 0
        self.waits = []
        self._period_end = 0
        self._calls_a_second = calls_a_minute / 60
        self._closing_time = closing_time

    def run(self, seconds):
        """Let one period pass. The traffic is the same throughout it."""
        self._period_end = self.env.now + seconds
        change = self.random.uniform(-0.1, 0.1) + 0.2 * (0.9 - self.traffic)
        self.traffic = min(1.0, max(WORST_TRAFFIC, self.traffic + change))
        self.requests = [one for one in self.requests if one.state != "aboard"]
        for request in self.requests:
            request.waited += seconds
        if self._period_end <= self._closing_time:
            self.env.process(self._take_calls())
        self.env.run(until=self._period_end)

    def dispatch(self, car, request, speed):
        car.state, car.destination, request.state = "busy", request.destination, "matched"
        self.env.process(self._ride(car, request, speed))

    def decline(self, request):
        self.requests.remove(request)

    def cruise(self, car, goal):
        self.env.process(self._drive_for_the_period(car, goal, CRUISING_SPEED))

    def charge(self, car, seconds):
        if car.position == DEPOT:
            car.battery = min(100.0, car.battery + CHARGE_A_SECOND * seconds)
        else:
            self.cruise(car, DEPOT)

    def _take_calls(self):
        while True:
            gap = self.random.expovariate(self._calls_a_second)
            if self.env.now + gap >= self._period_end:
                return
            yield self.env.timeout(gap)
            self.calls += 1
            origin = self._near(STATION) if self.random.random() < 0.5 else self._anywhere()
            self.requests.append(Request(f"r{self.calls}", origin, self._anywhere()))

    def _ride(self, car, request, speed):
        yield from self._drive(car, request.origin, speed)
        request.state = "aboard"
        self.waits.append(request.waited)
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

    def _near(self, place):
        return tuple(one + self.random.uniform(-0.7, 0.7) for one in place)


def _on_the_way(start, goal, seconds, needed):
    if seconds == needed:
        return goal
    return tuple(a + (b - a) * seconds / needed for a, b in zip(start, goal, strict=True))
