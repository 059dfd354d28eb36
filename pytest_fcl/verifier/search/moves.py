"""The cases that the search tries: fresh ones, wild ones, and neighbours of a promising one.

A case is a seed with edits, which `spec/case_names.py` defines. A needle is a push of one single
draw far towards an end of its range.
"""

from collections.abc import Sequence
from random import Random

from pytest_fcl.adaptation.case import Case, case_of, position_of
from pytest_fcl.spec.case_names import (
    DEEPEST_PUSH,
    LAST_POSITION,
    Dial,
    Edit,
    Push,
    Roll,
    parameter_key,
)
from pytest_fcl.spec.specification import InitialState
from pytest_fcl.verifier.records import Record

MOST_SURPRISE = 48
"""In bits, of the pushes that work together in one case.

Enough bad luck overloads almost any system. The search is for failures that may happen.
"""

_SEEDS = 1_000_000
_VARIANTS = 256
"""These two are small, to keep the names of cases short."""
_MOST_SCATTERED = 200
_LONGEST_STRETCH = 12
_MOST_NEEDLES = 50_000


class Moves:
    def __init__(self, state: InitialState, random: Random) -> None:
        self._state = state
        self._random = random
        self._needles: list[Push] = []
        """The needles that are still to be tried in this pass over all of a run's draws."""
        self._passes = 0

    def fresh(self) -> Case:
        """As likely as a plain seed's run."""
        return self.case(self._random.randrange(_SEEDS), [])

    def wild(self, draws: Sequence[int]) -> Case:
        """A fresh case with something unusual in it. `draws` are those of a typical run."""
        random = self._random
        edits: list[Edit] = []
        if self._state.swept and (not any(draws) or random.random() < 0.5):
            edits += self._extreme_dials()
        if any(draws) and (not edits or random.random() < 0.5):
            (move,) = random.choices([self._scatter, self._coincidence, self._burst], [4, 2, 3])
            edits += move(draws)
        return self.case(random.randrange(_SEEDS), edits)

    def neighbour(self, parent: Record) -> Case:
        edits = list(parent.case.edits or ())
        has_draws = any(parent.draws)
        has_pushes = any(isinstance(edit, Push) for edit in edits)
        weights = {
            self._rolled: 5 * has_draws,
            self._pushed: 3 * has_draws,
            self._repushed: 2 * (has_draws and has_pushes),
            self._dialled: 4 * bool(self._state.swept),
        }
        if not any(weights.values()):
            return self.fresh()
        (move,) = self._random.choices(list(weights), list(weights.values()))
        moved = move(parent, edits)
        while has_draws and surprise(moved, parent.draws) > MOST_SURPRISE:
            moved.remove(self._random.choice([one for one in moved if isinstance(one, Push)]))
        return self.case(parent.case.seed, moved)

    def case(self, seed: int, edits: Sequence[Edit]) -> Case:
        """Of two edits to one step or parameter, only the later counts, so only it is kept."""
        latest: dict[object, Edit] = {}
        for edit in edits:
            subject = edit if isinstance(edit, Push) else (type(edit), edit[0])
            latest[subject] = edit
        return case_of(self._state, seed, tuple(latest.values()))

    def _rolled(self, parent: Record, edits: list[Edit]) -> list[Edit]:
        steps = _drawing_steps(parent.draws)
        most = min(len(steps), max(4, len(steps) // 8))
        chosen = self._random.sample(steps, self._log_uniform(1, most))
        if self._random.random() < 0.4:  # Keep the run up to some step, and redraw a stretch.
            first = self._random.randrange(len(steps))
            chosen = steps[first : first + self._random.randint(1, _LONGEST_STRETCH)]
        return edits + [Roll(step, self._random.randrange(1, _VARIANTS)) for step in chosen]

    def _pushed(self, parent: Record, edits: list[Edit]) -> list[Edit]:
        (move,) = self._random.choices([self._burst, self._needle, self._coincidence], [3, 2, 1])
        return [*edits, *move(parent.draws)]

    def _repushed(self, parent: Record, edits: list[Edit]) -> list[Edit]:
        """What helped once may help more, or again right beside it."""
        random = self._random
        push = random.choice([edit for edit in edits if isinstance(edit, Push)])
        others = [edit for edit in edits if edit != push]
        more = random.randint(1, push.steps)
        earlier = max(1, push.step - more)
        changed = random.choice(
            [
                push._replace(steps=push.steps + more),
                push._replace(step=earlier, steps=push.steps + push.step - earlier),
                push._replace(depth=min(push.depth + random.randint(1, push.depth), DEEPEST_PUSH)),
                push._replace(step=random.choice(_drawing_steps(parent.draws))),
            ]
        )
        return [*others, changed]

    def _dialled(self, parent: Record, edits: list[Edit]) -> list[Edit]:
        random, swept = self._random, self._state.swept
        reach = self._log_uniform(LAST_POSITION // 100, LAST_POSITION // 2)
        for name in random.sample(swept, random.randint(1, len(swept))):
            position = position_of(self._state, parent.case, name) + round(random.gauss(0, reach))
            edits.append(Dial(parameter_key(name), min(max(position, 0), LAST_POSITION)))
        return edits

    def _extreme_dials(self) -> list[Dial]:
        random = self._random
        chance_of_each = random.choice([0.5, 1, 1])
        dials = []
        for name in self._state.swept:
            if random.random() < chance_of_each:
                inwards = random.choice([0, 0, self._log_uniform(1, LAST_POSITION // 8)])
                position = random.choice([inwards, LAST_POSITION - inwards])
                dials.append(Dial(parameter_key(name), position))
        return dials

    def _scatter(self, draws: Sequence[int]) -> list[Push]:
        """Unrelated rare draws. One run tries many, as hardly two of them work together."""
        if not self._needles:
            self._needles = self._all_needles(draws)
        count = min(max(3, sum(draws) // 15), _MOST_SCATTERED)
        chosen, self._needles = self._needles[:count], self._needles[count:]
        return chosen

    def _all_needles(self, draws: Sequence[int]) -> list[Push]:
        """One for each draw and each end. The first pass pushes as far as can be."""
        random = self._random
        shallowest = 8 if self._passes else DEEPEST_PUSH
        self._passes += 1
        needles = [
            Push(step, 1, draw, 1, upwards, random.randint(shallowest, DEEPEST_PUSH))
            for step, count in enumerate(draws, 1)
            for draw in random.sample(range(count), min(count, _MOST_SCATTERED))
            for upwards in (0, 1)
        ]
        random.shuffle(needles)
        # The draws of step 1 come first: they set the run up, and happen only once.
        return sorted(needles, key=lambda needle: needle.step > 1)[:_MOST_NEEDLES]

    def _coincidence(self, draws: Sequence[int]) -> list[Push]:
        """Several somewhat rare draws within a few steps."""
        random = self._random
        steps = _drawing_steps(draws)
        first = random.randrange(len(steps))
        near = steps[first : first + random.randint(1, 3)]
        places = [(step, draw) for step in near for draw in range(draws[step - 1])]
        depth = random.randint(3, 7)
        chosen = random.sample(places, min(len(places), MOST_SURPRISE // depth))
        return [Push(step, 1, draw, 1, random.randrange(2), depth) for step, draw in chosen]

    def _needle(self, draws: Sequence[int]) -> list[Push]:
        random = self._random
        step = random.choice(_drawing_steps(draws))
        depth = self._log_uniform(2, DEEPEST_PUSH)
        return [Push(step, 1, random.randrange(draws[step - 1]), 1, random.randrange(2), depth)]

    def _burst(self, draws: Sequence[int]) -> list[Push]:
        """A stretch of luck that all goes one way."""
        random = self._random
        step = random.choice(_drawing_steps(draws))
        depth = self._log_uniform(1, 6)
        affordable = random.randint(MOST_SURPRISE // 3, MOST_SURPRISE) // depth
        width = 1
        if random.random() < 0.4:
            width = self._log_uniform(1, min(draws[step - 1], affordable))
        first_draw = random.randrange(draws[step - 1] - width + 1)
        steps = affordable // width
        start = max(1, step - steps // 2)
        return [Push(start, steps, first_draw, width, random.randrange(2), depth)]

    def _log_uniform(self, least: int, most: int) -> int:
        return min(int(least * ((most + 1) / least) ** self._random.random()), most)


def _drawing_steps(draws: Sequence[int]) -> list[int]:
    return [step for step, count in enumerate(draws, 1) if count]


def surprise(edits: Sequence[Edit], draws: Sequence[int]) -> int:
    """How unlikely the pushes make a run with these draws, in bits."""
    bits = 0
    for push in edits:
        if isinstance(push, Push):
            counts = draws[push.step - 1 : push.step - 1 + push.steps]
            bits += push.depth * sum(min(max(one - push.draw, 0), push.draws) for one in counts)
    return bits
