"""Cover the fields in order of threat, each with the free drones nearest to its centre."""

import math

from generated_adaptations.base_classes.farm import FarmAdaptation


def distance(drone, field):
    centre = (field.left + field.right) / 2, (field.top + field.bottom) / 2
    return math.dist((drone.location.x, drone.location.y), centre)


class SmartFarmAdaptation(FarmAdaptation):
    def assign_drones(self, components, environment, group_ids, step):
        free = list(components)
        threatened = [field for field in environment.fields if field.threat_level > 0]
        for field in sorted(threatened, key=lambda field: -field.threat_level):
            free.sort(key=lambda drone: distance(drone, field))
            needed = field.drones_for_full_protection
            for drone in free[:needed]:
                environment.assign_group(drone, f"protecting {field.id}")
            del free[:needed]
        for drone in free:
            environment.assign_group(drone, "idle")
