from plant import Base

class Control(Base):
    def assign_pumps(self, components, environment, group_ids, step):
        for pump in components:
            environment.assign_group(pump, "rest" if step == 2 else "run")
