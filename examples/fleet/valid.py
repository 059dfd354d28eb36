"""Keep the plugs busy, have two cars meet each train, and take only the rides that pay.

The weights were tuned in simulation.
"""

from math import dist
from statistics import fmean

from driving import WORST_TRAFFIC, battery_for, seconds_for
from fleet import FleetAdaptation

ANSWER_SECONDS = 120
PICKUP_SECONDS = 300
LOWEST_BATTERY = 10
USUAL_TRAFFIC = 0.9
LAST_CALL_STEP = 51


def safe_speed(car, request, depot):
    """A speed at which the car is on time and keeps enough charge in any traffic, or None."""
    fetch = dist(car.position, request.origin)
    km = fetch + dist(request.origin, request.destination)
    on_time = fetch / WORST_TRAFFIC * 3600 / (PICKUP_SECONDS - request.waited - 1)
    speed = max(on_time, 33 + car.battery / 6)
    left = car.battery - battery_for(seconds_for(km, speed, WORST_TRAFFIC), speed)
    if not request.booked:
        left -= 1.5 * dist(request.destination, depot)
    return speed if speed <= 60 and left > LOWEST_BATTERY else None


class Dispatcher(FleetAdaptation):
    def __init__(self):
        self.last_train = 0
        self.charging = []

    def cars_for_the_train(self, free, station, step):
        if not self.last_train + 5 <= step <= LAST_CALL_STEP or self.last_train > 44:
            return []
        charged = [car for car in free if car.battery > 28]
        return sorted(charged, key=lambda car: 50 * dist(car.position, station) - car.battery)[:2]

    def cost(self, car, request, speed, city):
        """What the ride takes from the fleet, in minutes of a car's time."""
        fetch = dist(car.position, request.origin)
        ride = dist(request.origin, request.destination)
        seconds = seconds_for(fetch + ride, speed, USUAL_TRAFFIC)
        cost = seconds / 60 + 1.1 * battery_for(seconds, speed) + 0.7 * fetch + request.waited / 50
        # A ride should end near the station, and near the depot if the car is low.
        cost += 1.4 * dist(request.destination, city.station)
        cost += (71 - car.battery) / 10 * (dist(request.destination, city.depot) - 0.6)
        if car in self.charging:
            cost += 11
        if request.booked:
            cost -= 100
        elif car in self.meeting:
            cost += 35
        return cost

    def assign_requests(self, components, environment, group_ids, step):
        city = environment.city
        free = [car for car in environment.cars if car.state == "free"]
        if any(request.booked and request.waited == 0 for request in components):
            self.last_train = step
        self.meeting = self.cars_for_the_train(free, city.station, step)
        offers = []
        for car in free:
            for request in components:
                if speed := safe_speed(car, request, city.depot):
                    offers.append((self.cost(car, request, speed, city), car, request, speed))
        # The more charge and free cars there are, the more a ride may cost.
        charge = fmean(car.battery for car in environment.cars)
        limit = charge + 1.6 * len(free) - 38
        if charge < 31 + step / 2:  # Only booked rides, or the next shift would be short.
            limit = 0
        self.matched = set()
        for cost, car, request, speed in sorted(offers, key=lambda offer: offer[0]):
            if cost < limit and self.matched.isdisjoint({car, request}):
                environment.assign_group(request, f"match {car.id}", speed=speed)
                self.matched |= {car, request}
        for request in components:
            if request not in self.matched:
                group = "hold" if request.waited < ANSWER_SECONDS else "decline"
                environment.assign_group(request, group)

    def assign_cars(self, components, environment, group_ids, step):
        city = environment.city
        idle = [car for car in components if car not in self.matched and car not in self.meeting]
        idle.sort(key=lambda car: car.battery + 27 * dist(car.position, city.depot))
        self.charging = idle[: city.plugs]
        queue = idle[: city.plugs + 1]
        plugged = [car for car in queue if car.position == city.depot][: city.plugs]
        for car in components:
            can_cruise = car not in self.matched and car.battery > LOWEST_BATTERY + 1
            if car in plugged:
                environment.assign_group(car, "charge")
            elif can_cruise and car in queue:
                environment.assign_group(car, "cruise", towards=city.depot)
            elif can_cruise and step < LAST_CALL_STEP:
                environment.assign_group(car, "cruise", towards=city.station)
            else:
                environment.assign_group(car, "park")
