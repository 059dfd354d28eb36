# For each valid AM, faults of one line: the text that is replaced, and what replaces it.
examples/dragon/valid.py:
  - ['villager.role == "Warrior"', 'villager.role != "Warrior"']
  - ['wheat >= WARRIOR_COST', 'wheat >= FARMER_COST']
  - ['NEW_FARMERS = 3', 'NEW_FARMERS = 1']
  - ['len(components) >= SMALLEST_ATTACK', 'len(components) > 10 * SMALLEST_ATTACK']
benchmarks/planted/dragon_plan.py:
  - ['plan[warrior.name] = "cave"', 'plan[warrior] = "cave"']
  - ['self.farmer_births < 3', 'self.farmer_births < 2']
  - ['elif wheat >= self.warrior_cost:', 'elif wheat >= self.warrior_cost * 100:']
  - ['self.warrior_cost = 12', 'self.warrior_cost = 8']
  - ['is_strong = len(fighters) >= 3', 'is_strong = len(fighters) >= 30']
  - ['plan[villager] = "attack"', 'plan[villager] = "cave"']
benchmarks/planted/dragon_helpers.py:
  - ['with_role(components, "Warrior"), CAVE)', 'with_role(components, "Warrior"), FARM)']
  - ['wheat >= COSTS[group]', 'wheat >= COSTS[group] / 2']
  - ['if len(farmers) < 2:', 'if len(farmers) <= 2:']
  - ['return SPAWN_WARRIOR', 'return SPAWN_FARMER']
  - ['return len(warriors) >= 3', 'return len(warriors) < 0']
examples/farm/valid.py:
  - ['-field.threat_level', 'field.threat_level']
  - ['lambda drone: distance(drone, field)', 'lambda drone: -distance(drone, field)']
  - ['needed = field.drones_for_full_protection', 'needed = field.drones_for_full_protection + 1']
benchmarks/planted/farm_plan.py:
  - ['field.threat_level > 0]', 'field.threat_level > 0.5]']
  - ['reverse=True', 'reverse=False']
  - ['centre_y = (field.top + field.bottom) / 2', 'centre_y = (field.top - field.bottom) / 2']
  - ['if drone.id in taken:', 'if drone in taken:']
  - ['candidates[:needed]', 'candidates[: needed - 1]']
  - ['candidates.sort()', 'candidates.sort(reverse=True)']
benchmarks/planted/farm_helpers.py:
  - ['(drone.location.x, drone.location.y)', '(drone.location.y, drone.location.x)']
  - ['-field.threat_level', '-field.drones_for_full_protection']
  - ['field.threat_level > 0', 'field.threat_level > 1']
  - ['int(field.drones_for_full_protection)', 'int(field.drones_for_full_protection) // 2']
examples/autoscaling/valid.py:
  - ['max(2, *self.recent_needs)', 'min(2, *self.recent_needs)']
  - ['rank < wanted or', 'rank < wanted and']
  - ['SERVICE_TIME = 2.0', 'SERVICE_TIME = 0.2']
benchmarks/planted/autoscaling_plan.py:
  - ['demand += queue.length / 30', 'demand -= queue.length / 30']
  - ['if wanted < 2:', 'if wanted > 2:']
  - ['off)[:wanted]', 'off)[: wanted - 2]']
  - ['for server in booting:', 'for server in off:']
  - ['if server.id in running:', 'if server in running:']
benchmarks/planted/autoscaling_helpers.py:
  - ['FEWEST_SERVERS = 2', 'FEWEST_SERVERS = 8']
  - ['math.ceil(rate * SERVICE_TIME)', 'math.ceil(rate / SERVICE_TIME)']
  - ['{"ready": 0, "booting": 1, "off": 2}', '{"ready": 2, "booting": 1, "off": 0}']
  - ['if rank < wanted:', 'if rank < wanted - 2:']
