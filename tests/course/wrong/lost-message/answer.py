def activate_twice(pool):
    pool.lose(pool.run_until_message("ActivateClaim"))


def report_twice(pool):
    pool.lose(pool.run_until_message("RunEnded"))


def run_again(pool):
    pool.advance(3)
    pool.delay(pool.run_until_message("RenewLease"), 5)
