"""A SimPy model of a web service: one queue, and servers that take time to boot.

It stands for a simulation that you already have, and knows nothing of pytest-fcl.
Time is in seconds.
"""

import enum
from dataclasses import dataclass

import simpy

SERVICE_TIME = 2.0
SURGE_LENGTH = 300


class Power(enum.Enum):
    OFF = "off"
    BOOTING = "booting"
    READY = "ready"


@dataclass
class Server:
    id: str
    power: Power = Power.OFF
    wanted: bool = False


class Cluster:
    def __init__(self, env, random, size, request_rate, surge_factor, boot_time):
        self.env = env
        self.random = random
        self.boot_time = boot_time
        self.servers = [Server(f"s{number}") for number in range(1, size + 1)]
        self.queue = simpy.Store(env)
        """The arrival times of the waiting requests."""
        self.arrivals = 0
        self.waits = []
        self._stop_signals = {}
        env.process(self._traffic(request_rate, surge_factor))

    def switch_on(self, server, boot=True):
        server.wanted = True
        if server.power is Power.OFF:
            server.power = Power.BOOTING if boot else Power.READY
            self.env.process(self._serve(server, self.boot_time if boot else 0))

    def switch_off(self, server):
        """It first finishes its boot, or the request that it has."""
        server.wanted = False
        if stop := self._stop_signals.pop(server.id, None):
            stop.succeed()

    def _traffic(self, rate, surge_factor):
        surge_start = self.random.uniform(120, 480)
        while True:
            surging = surge_start <= self.env.now < surge_start + SURGE_LENGTH
            yield self.env.timeout(self.random.expovariate(rate * (surge_factor if surging else 1)))
            self.arrivals += 1
            self.queue.put(self.env.now)

    def _serve(self, server, boot_time):
        yield self.env.timeout(boot_time)
        server.power = Power.READY
        while server.wanted:
            stop = self._stop_signals[server.id] = self.env.event()
            with self.queue.get() as request:
                yield request | stop
            if request.triggered:
                self.waits.append(self.env.now - request.value)
                yield self.env.timeout(self.random.expovariate(1 / SERVICE_TIME))
        server.power = Power.OFF
