import pytest

pytestmark = [pytest.mark.lab, pytest.mark.timeout(600)]


def test_three_hosts_run_a_sweep_and_survive_a_partition(network, ada, bob):
    central, desk = network.host("central"), network.host("desk")
    hidden = network.host_behind_nat("hidden")
    central.sh("minicondor up --set 'NETWORK_INTERFACE=*' --set NUM_CPUS=1")
    invitation = central.sh("minicondor invite --submit")
    assert f"at {desk.ip}" in desk.sh("minicondor join --set ALIVE_INTERVAL=2", input=invitation)
    invitation = central.sh("minicondor invite")
    assert "through the collector" in hidden.sh(
        "minicondor join --set NUM_CPUS=2", input=invitation
    )
    for host in (desk, hidden):
        host.refused(f"ls {host.pool}/passwords.d")
        host.refused(f"ls {central.pool}")
    central.refused(f"echo >/dev/tcp/{hidden.ip}/1")
    desk.until("mc_status -af Machine | sort -u | xargs", "central hidden", ada)
    desk.sh("minicondor up --set NOT_RESPONDING_TIMEOUT=15")

    desk.sh("head -c 5M /dev/urandom >data", ada)
    job = """echo started; until [ -e go ] || [ $1 -gt 2 ]; do sleep 0.2; done
        echo $1 $(id -un) $(hostname); cp data copy$1"""
    sweep = desk.submit(ada, job, 9, transfer_input_files="data", should_transfer_files="YES")
    desk.until(f"grep -c '^001' {sweep}.log", "3", ada)
    on_hidden = "mc_q -constraint 'regexp(\"hidden\", RemoteHost)' -af ProcId | head -1"
    visited = f"{sweep}.{desk.sh(on_hidden, ada)}"
    desk.until(f"mc_tail {visited}", "started", ada)
    with network.partition(hidden):
        desk.until(f"grep -c '^022' {sweep}.log", "2", ada)
    desk.until(f"grep -c '^023' {sweep}.log", "2", ada)

    # From another host, with a token of their own, the owner gets in and nobody else does.
    for user in (ada, bob):
        central.sh("mc_token_fetch -token lab", user)
    assert "belongs to" in central.refused(f"mc_ssh_to_job -name desk {visited} true", bob)
    for proc in range(3):
        central.sh(f"mc_ssh_to_job -name desk {sweep}.{proc} touch go || true", ada)
    lines = [line.split() for line in desk.outputs(ada, sweep) if line != "started"]
    assert [line[:2] for line in lines] == [[str(proc), ada] for proc in range(9)]
    assert {line[2] for line in lines} == {"central", "hidden"}
    desk.sh("for n in $(seq 0 8); do cmp data copy$n; done", ada)
    assert desk.sh("mc_history -af NumJobStarts | sort -u", ada) == "1"

    remote = central.submit(bob, "id -un", flags="-remote desk")
    central.until(f"mc_q -name desk {remote} -af JobStatus", "4", bob)
    assert central.sh(f"mc_transfer_data -name desk {remote} >&2; cat {remote}.0.out", bob) == bob

    # A host that has joined is not trusted with root on the others.
    assert desk.outputs("root", desk.submit("root", "id -u")) != ["0"]
