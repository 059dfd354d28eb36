"""A cautious AM for `Manager` to fall back on: it takes only near riders, in charged cars.

It keeps the constraints that must hold in every run. It is not meant for a whole shift.
"""

from math import dist

from fleet import FleetAdaptation

# In the worst traffic, fetching takes at most 225 s, and fetching and the longest ride use 35%.
FARTHEST_KM = 1.5
SPEED = 40
ENOUGH_BATTERY = 46


class Dispatcher(FleetAdaptation):
    def assign_requests(self, components, environment, group_ids, step):
        ready = [c for c in environment.cars if c.state == "free" and c.battery >= ENOUGH_BATTERY]
        for request in sorted(components, key=lambda request: not request.booked):
            near = [car for car in ready if dist(car.position, request.origin) <= FARTHEST_KM]
            if near and request.waited <= 60:
                environment.assign_group(request, f"match {near[0].id}", speed=SPEED)
                ready.remove(near[0])
            else:
                environment.assign_group(request, "decline")

    def assign_cars(self, components, environment, group_ids, step):
        for car in components:
            environment.assign_group(car, "park")
