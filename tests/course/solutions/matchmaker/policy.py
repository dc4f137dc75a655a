class Matchmaker:
    def negotiate(self, pool):
        for job in pool.waiting:
            if slots := pool.slots_for(job):
                pool.start(job, min(slots, key=lambda slot: (slot.free_cpus, slot.free_memory)))
