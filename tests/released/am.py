"""An adaptation manager. Write your own here, or let `pytest-vibe` ask a model for one."""

from adaptation import Adaptation


class SmartAdaptation(Adaptation):
    def assign_rooms(self, components, environment, group_ids, step):
        coldest_first = sorted(components, key=lambda room: room.temperature)
        for rank, room in enumerate(coldest_first):
            if rank < environment.boiler.capacity and room.temperature < 20:
                environment.assign_group(room, "heat")
            else:
                environment.assign_group(room, "rest")
