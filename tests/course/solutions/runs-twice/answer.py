DAEMON = "starter"
WRONG_STATE = "leases"


def provoke(pool):
    pool.advance(5)
    pool.partition(next(name for name, host in pool.hosts().items() if host["jobs"]))
