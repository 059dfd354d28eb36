"""How the cars drive. The simulation uses it, and an AM may import it."""

WORST_TRAFFIC = 0.6
CRUISING_SPEED = 30


def seconds_for(km, speed, traffic):
    """How long a drive takes at a set speed in km/h, if the traffic stays as given."""
    return km / (speed * traffic) * 3600


def battery_for(seconds, speed):
    """The percent of a battery that driving this long takes, however slow the traffic is."""
    return (0.4 + (speed / 40) ** 3) * seconds / 60
