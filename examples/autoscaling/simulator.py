"""Wraps the SimPy model: each step of the AM is 15 seconds of its time."""

from statistics import fmean

import simpy

from examples.autoscaling.cluster import Cluster, Power
from pytest_fcl import Outcome

STEPS = 60
STEP_SECONDS = 15


def simulate(random, request_rate: float, surge_factor: float, boot_time: float):
    env = simpy.Environment()
    cluster = Cluster(env, random, 10, request_rate, surge_factor, boot_time)
    for server in cluster.servers[:3]:
        cluster.switch_on(server, boot=False)

    def state(rate):
        waiting = cluster.queue.items
        oldest = env.now - waiting[0] if waiting else 0.0
        queue = {"length": len(waiting), "oldest_wait": oldest, "arrival_rate": rate}
        return {"Servers": cluster.servers, "queue": queue, "step_limit": STEPS}

    rate, powered = request_rate, []
    for _ in range(STEPS):
        for server, ensemble, _ in (yield state(rate)):
            if ensemble == "Running":
                cluster.switch_on(server)
            else:
                cluster.switch_off(server)
        arrivals_before = cluster.arrivals
        env.run(until=env.now + STEP_SECONDS)
        rate = (cluster.arrivals - arrivals_before) / STEP_SECONDS
        powered.append(sum(server.power is not Power.OFF for server in cluster.servers))

    wait = fmean(cluster.waits) if cluster.waits else None
    return Outcome(state(rate), {"servers": fmean(powered), "wait": wait})
