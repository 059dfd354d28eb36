"""Grow the farm, then raise Warriors, and attack only in company."""

from dragon import DragonHuntAdaptation

FARMER_COST = 10
WARRIOR_COST = 12
NEW_FARMERS = 3
SMALLEST_ATTACK = 3


class SmartAdaptation(DragonHuntAdaptation):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.farmers_spawned = 0

    def assign_in_village(self, components, environment, group_ids, step):
        farmers = []
        for villager in components:
            if villager.role == "Warrior":
                environment.assign_group(villager, "cave")
            else:
                farmers.append(villager)

        # One birth in a step, so that Warriors on their way never outnumber those in the Cave.
        wheat = environment.farm.wheat
        can_spawn = len(farmers) >= 2
        if can_spawn and self.farmers_spawned < NEW_FARMERS and wheat >= FARMER_COST:
            self.farmers_spawned += 1
            task = "spawn farmer"
        elif can_spawn and wheat >= WARRIOR_COST:
            task = "spawn warrior"
        else:
            task = "farm"
        for farmer in farmers[:2]:
            environment.assign_group(farmer, task)
        for farmer in farmers[2:]:
            environment.assign_group(farmer, "farm")

    def assign_in_cave(self, components, environment, group_ids, step):
        # The Dragon only answers attacks. Waiting for company keeps the Cave from being emptied.
        task = "attack" if len(components) >= SMALLEST_ATTACK else "cave"
        for warrior in components:
            environment.assign_group(warrior, task)
