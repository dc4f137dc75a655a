SHARES = {"alice": 3}


def turn(job):
    user = job.submitter
    return user.cpus / SHARES.get(user.name.partition("@")[0], 1), user.usage


class FairShare:
    def negotiate(self, pool):
        for job in sorted(pool.waiting, key=turn):  # the order is not renewed after each start
            if slots := pool.slots_for(job):
                pool.start(job, slots[0])
