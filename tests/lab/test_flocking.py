import pytest

pytestmark = [pytest.mark.lab, pytest.mark.timeout(600)]
MAKE_IMAGE = """
    mkdir -p image/{bin,etc,tmp,var/tmp,proc,sys,dev}; cp "$(command -v busybox)" image/bin
    for name in sh cat id sleep touch test; do ln -s busybox image/bin/$name; done
    touch image/etc/{passwd,group}; echo inside >image/etc/mark
    apptainer --silent build image.sif image"""


def test_the_owner_enters_a_job_that_has_flocked(network, ada, bob):
    there, home = network.host("there"), network.host_behind_nat("home")
    worker = network.host_behind_nat("worker")
    there.sh(
        f"minicondor up --set CONDOR_HOST={there.ip} --set NETWORK_INTERFACE={there.ip} "
        "--set 'DAEMON_LIST=MASTER COLLECTOR NEGOTIATOR'"
    )
    worker.sh("minicondor join --set NUM_CPUS=2", input=there.sh("minicondor invite"))
    # It even claims the other pool's users for its own, which must earn it nothing.
    home.sh("minicondor up --set START=false --set FLOCK_DELAY=1 --set UID_DOMAIN=there")
    home.sh("minicondor join", input=there.sh("minicondor invite --flock"))
    assert len({host.sh(f"cksum <{host.pool}/passwords.d/POOL") for host in (home, there)}) == 2

    home.sh(MAKE_IMAGE, ada)
    job = "cat /etc/mark || echo outside; until test -e go; do sleep 0.2; done; id -u"
    boxed = home.submit(ada, job, container_image="image.sif")
    plain = home.submit(bob, job)
    uids = set()
    for user, cluster, mark in ((ada, boxed, "inside"), (bob, plain, "outside")):
        home.until(f"mc_tail {cluster}.0", mark, user)
        assert home.sh(f"mc_q {cluster} -af RemoteHost", user).endswith("@worker")
        uids.add(int(home.sh(f"mc_ssh_to_job {cluster} id -u", user)))
    assert len(uids) == 2 and uids < set(range(60600, 61184))
    assert home.sh(f"mc_ssh_to_job {boxed} cat /etc/mark", ada) == "inside"
    assert "belongs to" in home.refused(f"mc_ssh_to_job {boxed} true", bob)
    peek = f"mc_ssh_to_job {plain} 'ls {worker.pool}/execute/*/ >/dev/null'"
    assert "Permission denied" in home.refused(peek, bob)
    for user, cluster in ((ada, boxed), (bob, plain)):
        home.sh(f"mc_ssh_to_job {cluster} touch go || true", user)
        assert int(home.outputs(user, cluster)[1]) in uids


def test_two_pools_on_one_host_flock_by_hand(network, ada):
    """They have one name and one file system, and only their keys tell them apart."""
    host = network.host("both")
    theirs = f"MINICONDOR_POOL={host.disk}/theirs"
    try:
        host.sh(f"""
            {theirs} minicondor up --set FLOCK_FROM=ours.example --set CONDOR_HOST=127.0.0.1
            minicondor up --set START=false --set FLOCK_TO=127.0.0.1 --set FLOCK_DELAY=1
            token=$({theirs} mc_token_create -identity condor@ours.example -authz ADVERTISE_SCHEDD)
            (umask 077; echo $token >{host.pool}/tokens.d/theirs)""")
        complaints = "minicondor logs schedd | grep -c 'name both is in use'"
        host.until(f"{complaints} | grep -vx 0")
        host.sh("minicondor up --set SCHEDD_NAME=ours")
        assert host.outputs(ada, host.submit(ada, "id -un"))[0].startswith("uid6")
        assert int(host.sh(complaints)) < 4
    finally:
        host.sh(f"{theirs} minicondor down")
