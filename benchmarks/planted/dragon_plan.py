from dragon import DragonHuntAdaptation


class SmartAdaptation(DragonHuntAdaptation):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.farmer_births = 0
        self.farmer_cost = 10
        self.warrior_cost = 12

    def assign_in_village(self, components, environment, group_ids, step):
        plan = {}
        farmers = [one for one in components if one.role == "Farmer"]
        warriors = [one for one in components if one.role == "Warrior"]

        for warrior in warriors:
            plan[warrior.name] = "cave"

        wheat = environment.farm.wheat
        parents = farmers[:2]
        if len(parents) == 2:
            needs_farmers = self.farmer_births < 3
            if needs_farmers and wheat >= self.farmer_cost:
                self.farmer_births += 1
                for parent in parents:
                    plan[parent.name] = "spawn farmer"
            elif wheat >= self.warrior_cost:
                for parent in parents:
                    plan[parent.name] = "spawn warrior"

        for villager in components:
            environment.assign_group(villager, plan.get(villager.name, "farm"))

    def assign_in_cave(self, components, environment, group_ids, step):
        plan = {}
        fighters = [one for one in components if one.role == "Warrior"]
        is_strong = len(fighters) >= 3
        for villager in components:
            if villager.role == "Farmer":
                plan[villager] = "village"
            elif is_strong:
                plan[villager] = "attack"
            else:
                plan[villager] = "cave"

        for villager, group in plan.items():
            environment.assign_group(villager, group)
