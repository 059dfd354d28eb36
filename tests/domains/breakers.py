"""AMs that break the bundled specs: each is the valid example with a few words replaced."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def changed(example, *replacements):
    source = (EXAMPLES / example).read_text(encoding="utf-8")
    for old, new in replacements:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


def dragon(*replacements):
    return changed("dragon/valid.py", *replacements)


def farm(*replacements):
    return changed("farm/valid.py", *replacements)


AMS = {
    "game-won": dragon(("if len(components) >= SMALLEST_ATTACK", "if step == 12")),
    "early-attack": dragon(("if len(components) >= SMALLEST_ATTACK", "if step > 15")),
    "farmers-stay": dragon(
        ('villager.role == "Warrior"', 'villager.role == "Warrior" or villager.name == "v5"')
    ),
    "warriors-go": dragon(
        ('(villager, "cave")', '(villager, "farm" if villager.name == "v3" else "cave")')
    ),
    "spawn-warriors": dragon(("wheat >= WARRIOR_COST", "step in (8, 9)")),
    "spawn-farmers": dragon(("NEW_FARMERS = 3", "NEW_FARMERS = 2")),
    "attack-after-arrival": dragon(
        ("(warrior, task)", '(warrior, "cave" if warrior.name == "v3" else task)')
    ),
    "mostly-in-cave": dragon(('(villager, "cave")', '(villager, "cave" if step > 8 else "farm")')),
    "warrior-every-ten-steps": dragon(("wheat >= WARRIOR_COST", "step > 11")),
    "wheat-suffices": dragon(("wheat >= WARRIOR_COST", "True")),
    "no-surplus": farm(("= field.drones_for_full_protection", "= 4")),
    "top-field-covered": farm(
        ("= field.drones_for_full_protection", "= field.drones_for_full_protection - (step == 100)")
    ),
    "few-idle": farm(
        (
            "= field.drones_for_full_protection",
            "= field.drones_for_full_protection * (len(free) == 8)",
        )
    ),
    "drones-stay": farm(
        (
            "free.sort(key=lambda drone: distance(drone, field))",
            "free.sort(key=lambda drone: drone.target_id == field.id)",
        )
    ),
    "nearest-drones": farm(("distance(drone, field))", "drone.id)")),
    "no-thin-cover": farm(
        (
            "= field.drones_for_full_protection",
            "= field.drones_for_full_protection if len(free) == 8 else 1",
        )
    ),
}
