import math

from generated_adaptations.base_classes.farm import FarmAdaptation


def centre_of(field):
    return (field.left + field.right) / 2, (field.top + field.bottom) / 2


def distance(drone, field):
    return math.dist((drone.location.x, drone.location.y), centre_of(field))


def group_of(field):
    return "protecting " + field.id


class SmartFarmAdaptation(FarmAdaptation):
    def assign_drones(self, components, environment, group_ids, step):
        free = list(components)
        for field in self._by_threat(environment.fields):
            team = self._nearest(free, field)
            self._assign_all(environment, team, group_of(field))
            free = [drone for drone in free if drone not in team]
        self._assign_all(environment, free, "idle")

    def _by_threat(self, fields):
        threatened = [field for field in fields if self._is_threatened(field)]
        return sorted(threatened, key=lambda field: -field.threat_level)

    def _is_threatened(self, field):
        return field.threat_level > 0

    def _nearest(self, drones, field):
        ranked = sorted(drones, key=lambda drone: distance(drone, field))
        return ranked[: self._team_size(field)]

    def _team_size(self, field):
        return int(field.drones_for_full_protection)

    def _assign_all(self, environment, drones, group):
        for drone in drones:
            environment.assign_group(drone, group)
