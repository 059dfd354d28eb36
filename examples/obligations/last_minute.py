"""Knows no deadline. It attacks only when its obligations say that this is the last chance."""

from dragon import DragonHuntAdaptation


class SmartAdaptation(DragonHuntAdaptation):
    def assign_in_village(self, components, environment, group_ids, step):
        for villager in components:
            environment.assign_group(villager, "cave")

    def assign_in_cave(self, components, environment, group_ids, step):
        must_attack = any(
            owed.last_chance and "Attack" in owed.needed for owed in environment.obligations
        )
        for villager in components:
            environment.assign_group(villager, "attack" if must_attack else "cave")
