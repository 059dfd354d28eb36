"""Run enough servers for the recent peak of traffic, and more while there is a backlog."""

import math
from collections import deque

from autoscaling import ClusterAdaptation

SERVICE_TIME = 2.0
HEADROOM = 1.2
SECONDS_TO_CLEAR = 30


class Autoscaler(ClusterAdaptation):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.recent_needs = deque(maxlen=3)

    def assign_servers(self, components, environment, group_ids, step):
        queue = environment.queue
        rate = queue.arrival_rate * HEADROOM + queue.length / SECONDS_TO_CLEAR
        self.recent_needs.append(math.ceil(rate * SERVICE_TIME))
        wanted = max(2, *self.recent_needs)

        order = ["ready", "booting", "off"]
        for rank, server in enumerate(sorted(components, key=lambda one: order.index(one.power))):
            runs = rank < wanted or server.power == "booting"
            environment.assign_group(server, "run" if runs else "stop")
