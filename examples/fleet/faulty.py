"""As valid.py, but it plans its batteries for heavy traffic, and not for the worst.

That hardly ever matters, so plain seeds miss it. `--fcl-search` finds it.
"""

from math import dist

from driving import CRUISING_SPEED, WORST_TRAFFIC, battery_for, seconds_for
from fleet import FleetAdaptation

HEAVY_TRAFFIC = 0.7  # the traffic is hardly ever worse for a whole ride
ANSWER_SECONDS = 90
PICKUP_SECONDS = 300
LOWEST_BATTERY = 10
SPEEDS = (50, 55, 60, 45, 40, 35, 30)  # in the order of preference
WAITING_PLACE = (2.2, 3.8)


def battery_after(car, km, speed):
    return car.battery - battery_for(seconds_for(km, speed, HEAVY_TRAFFIC), speed)


def safe_speed(car, request):
    """A speed at which the car is on time and keeps enough charge, or None."""
    fetch = dist(car.position, request.origin)
    ride = dist(request.origin, request.destination)
    for speed in SPEEDS:
        on_time = request.waited + seconds_for(fetch, speed, WORST_TRAFFIC) < PICKUP_SECONDS
        if on_time and battery_after(car, fetch + ride, speed) > LOWEST_BATTERY:
            return speed
    return None


def can_cruise(car, goal):
    return battery_after(car, dist(car.position, goal), CRUISING_SPEED) > LOWEST_BATTERY


class Dispatcher(FleetAdaptation):
    def assign_requests(self, components, environment, group_ids, step):
        free = [car for car in environment.cars if car.state == "free"]
        pairs = [(car, request) for car in free for request in components]
        pairs.sort(key=lambda pair: dist(pair[0].position, pair[1].origin))
        self.matched = set()
        for car, request in pairs:
            if car in self.matched or request in self.matched:
                continue
            speed = safe_speed(car, request)
            if speed:
                environment.assign_group(request, f"match {car.id}", speed=speed)
                self.matched |= {car, request}
        for request in components:
            if request in self.matched:
                continue
            if request.waited < ANSWER_SECONDS:
                environment.assign_group(request, "hold")
            else:
                environment.assign_group(request, "decline")

    def assign_cars(self, components, environment, group_ids, step):
        plugs, depot = environment.city.plugs, environment.city.depot
        for car in sorted(components, key=lambda car: car.battery):
            wants_charge = car.battery < (45 if car.position == depot else 28)
            if car in self.matched:
                environment.assign_group(car, "park")
            elif wants_charge and plugs and (car.position == depot or can_cruise(car, depot)):
                environment.assign_group(car, "charge")
                plugs -= 1
            elif car.battery > 18 and dist(car.position, WAITING_PLACE) > 1.5:
                environment.assign_group(car, "cruise", towards=WAITING_PLACE)
            else:
                environment.assign_group(car, "park")
