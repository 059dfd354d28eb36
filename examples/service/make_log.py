"""Makes up the log of a service with five hosts. No real service wrote it.

python make_log.py > service.csv
"""

import csv
import heapq
import random
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count

HOSTS = ("web-1", "web-2", "web-3", "web-4", "web-5")
START = datetime(2026, 3, 4, 10)


def events(requests: int, seed: int = 0) -> Iterator[tuple[float, str, str, str, object]]:
    """Two requests come in each second, and the hosts take turns. A few answers are slow."""
    chance = random.Random(seed)
    answers: list[tuple[float, str, str, str, object]] = []
    now = 0.0
    for number in count(1):
        now += chance.uniform(0, 1)
        while answers and answers[0][0] <= now:
            yield heapq.heappop(answers)
        if number > requests:
            yield from sorted(answers)
            return
        host, request = HOSTS[number % len(HOSTS)], f"r{number}"
        yield now, host, "request", request, ""
        delay = 35 if number % 250 == 100 and number + 80 < requests else chance.uniform(0.1, 4.5)
        status = 500 if number % 200 == 150 else 200
        heapq.heappush(answers, (now + delay, host, "response", request, status))


def write_log(file, requests: int) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["ts", "host", "event", "req", "status"])
    for seconds, *cells in events(requests):
        moment = START + timedelta(seconds=seconds)
        writer.writerow([moment.isoformat(timespec="milliseconds") + "Z", *cells])


if __name__ == "__main__":
    write_log(sys.stdout, requests=300)
