SHARES = {"alice": 3}


def turn(job):
    user = job.submitter
    return user.cpus / SHARES.get(user.name.partition("@")[0], 1), user.usage


class FairShare:
    def negotiate(self, pool):
        while jobs := [job for job in pool.waiting if pool.slots_for(job)]:
            job = min(jobs, key=turn)
            pool.start(job, pool.slots_for(job)[0])
