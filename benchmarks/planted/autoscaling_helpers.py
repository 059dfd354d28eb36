import math
from collections import deque

from autoscaling import ClusterAdaptation

SERVICE_TIME = 2.0
FEWEST_SERVERS = 2
READINESS = {"ready": 0, "booting": 1, "off": 2}


def servers_for(queue):
    rate = queue.arrival_rate * 1.2 + queue.length / 30
    return math.ceil(rate * SERVICE_TIME)


def must_stay_on(server):
    return server.power == "booting"


class Autoscaler(ClusterAdaptation):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.needs = deque(maxlen=3)

    def assign_servers(self, components, environment, group_ids, step):
        wanted = self._wanted(environment.queue)
        for rank, server in enumerate(self._readiest_first(components)):
            environment.assign_group(server, self._group(server, rank, wanted))

    def _wanted(self, queue):
        self.needs.append(servers_for(queue))
        return max(FEWEST_SERVERS, *self.needs)

    def _readiest_first(self, servers):
        return sorted(servers, key=lambda server: READINESS[server.power])

    def _group(self, server, rank, wanted):
        if must_stay_on(server):
            return "run"
        if rank < wanted:
            return "run"
        return "stop"
