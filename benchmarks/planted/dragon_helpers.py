from dragon import DragonHuntAdaptation

FARM = "farm"
CAVE = "cave"
ATTACK = "attack"
SPAWN_FARMER = "spawn farmer"
SPAWN_WARRIOR = "spawn warrior"
COSTS = {SPAWN_FARMER: 10, SPAWN_WARRIOR: 12}


def with_role(villagers, role):
    return [villager for villager in villagers if villager.role == role]


def can_afford(environment, group):
    return environment.farm.wheat >= COSTS[group]


class SmartAdaptation(DragonHuntAdaptation):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.births = {SPAWN_FARMER: 0, SPAWN_WARRIOR: 0}

    def assign_in_village(self, components, environment, group_ids, step):
        self._send(environment, with_role(components, "Warrior"), CAVE)
        farmers = with_role(components, "Farmer")
        birth = self._next_birth(farmers, environment)
        if birth:
            self.births[birth] += 1
            self._send(environment, farmers[:2], birth)
            farmers = farmers[2:]
        self._send(environment, farmers, FARM)

    def assign_in_cave(self, components, environment, group_ids, step):
        self._send(environment, components, self._task_in_cave(components))

    def _next_birth(self, farmers, environment):
        if len(farmers) < 2:
            return None
        if self.births[SPAWN_FARMER] < 3 and can_afford(environment, SPAWN_FARMER):
            return SPAWN_FARMER
        if can_afford(environment, SPAWN_WARRIOR):
            return SPAWN_WARRIOR
        return None

    def _task_in_cave(self, warriors):
        if self._are_enough(warriors):
            return ATTACK
        return CAVE

    def _are_enough(self, warriors):
        return len(warriors) >= 3

    def _send(self, environment, villagers, group):
        for villager in villagers:
            environment.assign_group(villager, group)
