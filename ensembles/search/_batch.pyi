class Sweeper:
    slots: int
