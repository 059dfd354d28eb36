import math

from autoscaling import ClusterAdaptation


class Autoscaler(ClusterAdaptation):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.history = []

    def assign_servers(self, components, environment, group_ids, step):
        queue = environment.queue
        demand = queue.arrival_rate * 1.2
        demand += queue.length / 30
        self.history.append(math.ceil(demand * 2.0))

        wanted = max(self.history[-3:])
        if wanted < 2:
            wanted = 2

        ready = [server for server in components if server.power == "ready"]
        booting = [server for server in components if server.power == "booting"]
        off = [server for server in components if server.power == "off"]

        running = set()
        for server in (ready + booting + off)[:wanted]:
            running.add(server.id)
        for server in booting:
            running.add(server.id)

        plan = {}
        for server in components:
            if server.id in running:
                plan[server.id] = "run"
            else:
                plan[server.id] = "stop"

        for server in components:
            environment.assign_group(server, plan[server.id])
