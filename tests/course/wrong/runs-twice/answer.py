DAEMON = "schedd"
WRONG_STATE = "claims"


def provoke(pool):
    pool.advance(5)
    pool.power_off(next(name for name, host in pool.hosts().items() if host["jobs"]))
