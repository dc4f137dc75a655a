"""A letter is delivered whatever kind of mailer takes it, and whenever that mailer works."""

import pytest

from minicondor.testing import Pool

MAILER = """#!/bin/sh
cd "$(dirname "$0")"
text=$(cat)
echo "$3" >>attempts
case $3 in
    forks@x) (until [ -e gone ]; do sleep 0.05; done; echo "$text" >"inbox.$3") & ;;
    detaches@x) setsid sh -c "until [ -e gone ]; do sleep 0.05; done; echo ok >inbox.$3" & ;;
    fails@x) [ -e mended ] && echo "$text" >"inbox.$3" ;;
    *) echo "$text" >"inbox.$3" ;;
esac
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mail")
    (folder / "mailer").write_text(MAILER)
    (folder / "mailer").chmod(0o755)
    with Pool(folder, MAIL=folder / "mailer") as running:
        yield running


def notify(pool, address):
    pool.wait_for(pool.submit(executable="/bin/true", notification="complete", notify_user=address))
    attempts = pool.folder / "attempts"
    pool.wait_until(lambda: attempts.exists() and address in attempts.read_text())


def test_a_mailer_may_deliver_after_it_has_returned(pool):
    for address in ("forks@x", "detaches@x", "later@x"):
        notify(pool, address)
    pool.wait_until((pool.folder / "inbox.later@x").exists)
    (pool.folder / "gone").touch()
    for address in ("forks@x", "detaches@x"):
        pool.wait_until((pool.folder / f"inbox.{address}").exists, timeout=20)


def test_a_letter_that_fails_is_kept_through_a_restart_and_sent_later(pool):
    notify(pool, "fails@x")
    pool.wait_until(lambda: "cannot mail" in pool.logs("schedd"))
    pool.kill("schedd")
    (pool.folder / "mended").touch()
    pool.wait_until((pool.folder / "inbox.fails@x").exists, timeout=30)
