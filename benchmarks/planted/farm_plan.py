import math

from generated_adaptations.base_classes.farm import FarmAdaptation


class SmartFarmAdaptation(FarmAdaptation):
    def assign_drones(self, components, environment, group_ids, step):
        plan = {drone.id: "idle" for drone in components}
        threatened = [field for field in environment.fields if field.threat_level > 0]
        threatened.sort(key=lambda field: field.threat_level, reverse=True)

        taken = set()
        for field in threatened:
            centre_x = (field.left + field.right) / 2
            centre_y = (field.top + field.bottom) / 2

            candidates = []
            for drone in components:
                if drone.id in taken:
                    continue
                way = math.hypot(drone.location.x - centre_x, drone.location.y - centre_y)
                candidates.append((way, drone.id))
            candidates.sort()

            needed = field.drones_for_full_protection
            for _, drone_id in candidates[:needed]:
                plan[drone_id] = f"protecting {field.id}"
                taken.add(drone_id)

        for drone in components:
            environment.assign_group(drone, plan[drone.id])
