class Backfill:
    def negotiate(self, pool):
        machine, waiting = pool.slots[0], pool.waiting
        while waiting and pool.slots_for(waiting[0]):
            pool.start(waiting.pop(0), machine)
        if not waiting:
            return
        promised, spare = pool.now, machine.free_cpus - waiting[0].cpus
        for claim in sorted(machine.claims, key=lambda claim: claim.ends):
            if spare < 0 or claim.ends <= promised:
                promised, spare = claim.ends, spare + claim.cpus
        for job in waiting[1:]:
            ends_in_time = pool.now + job.time_limit <= promised
            if (ends_in_time or job.cpus <= spare) and pool.slots_for(job):
                pool.start(job, machine)
                spare -= 0 if ends_in_time else job.cpus
