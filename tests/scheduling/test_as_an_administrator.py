"""The tools, cron and mail, on a pool of real processes."""

import pytest

from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.testing import Pool


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, text in {
        "mail": f'{{ echo "$@"; cat; }} >{folder}/draft; mv {folder}/draft {folder}/mail.$3',
        "probe": f'echo "Greeting = \\"$1\\""; echo "Level = $(cat {folder}/level)"; echo junk',
    }.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    (folder / "level").write_text("1")
    (folder / "site.conf").write_text("")
    with Pool(
        folder,
        MINICONDOR_CONFIG=folder / "site.conf",
        FULL_HOSTNAME="node.lab",
        MAIL=folder / "mail",
        STARTD_CRON_JOBLIST="probe",
        STARTD_CRON_probe_EXECUTABLE=folder / "probe",
        STARTD_CRON_probe_ARGS="\"'good day'\"",
        STARTD_CRON_probe_PERIOD="1s",
        STARTD_CRON_probe_PREFIX="Probe",
    ) as running:
        yield running
        assert "BUG" not in running.logs()


def slot(pool, name):
    return [ad.get(name) for ad in pool.collector.query("Machine", "PartitionableSlot")]


def test_a_cron_jobs_output_joins_the_ads_and_lets_a_job_start(pool):
    job = pool.submit(executable="/bin/true", requirements="ProbeLevel == 2")
    pool.wait_until(lambda: slot(pool, "ProbeGreeting") == ["good day"])
    assert "the nearest ProbeLevel on offer is 1" in pool.run("mc_q", "-better", job).stdout
    assert (
        "false     ProbeLevel == 2" in pool.run("mc_q", "-an", job, "-machine", "node.lab").stdout
    )
    (pool.folder / "level").write_text("2")
    pool.wait_for(job)
    assert "printed 'junk'" in pool.logs("startd")


def test_mail_names_the_batch_and_the_folder_and_comes_only_when_asked_for(pool):
    def letter(address, **commands):
        job = pool.submit(notify_user=address, batch_name="night sky", **commands)
        return job, pool.folder / f"mail.{address}"

    quiet = letter("a@x", executable="/bin/true", notification="error")
    pool.wait_for(quiet[0])
    for address, program, when, news, more in (
        ("b@x", "/bin/true", "complete", "exited with status 0", {}),
        ("c@x", "/bin/false", "error", "exited with status 1", {}),
        ("d@x", "/bin/true", "error", "was put on hold", {"on_exit_hold": True}),
    ):
        job, file = letter(address, executable=program, notification=when, **more)
        pool.wait_until(file.exists)
        assert file.read_text().startswith(
            f"-s [minicondor] Job {job} (night sky) {news} {address}"
        )
        assert f"Folder:       {pool.folder}" in file.read_text()
    pool.remove(job)
    assert not quiet[1].exists()
    text = "executable = /bin/true\nnotification = always\nnotify_user = -oQ\nqueue"
    assert "no mail will go to '-oQ'" in pool.run("mc_submit", "-", input=text).stderr


def test_reconfig_takes_effect_under_a_running_job_unless_it_has_a_mistake(pool):
    job = pool.submit(
        executable=pool.script("wait.sh", f"until [ -e {pool.folder}/go ]; do sleep .1; done")
    )
    pool.wait_for(job, Event.EXECUTE)
    (pool.folder / "site.conf").write_text("START = (")
    assert "site.conf, line 1" in pool.run("mc_reconfig", check=False).stderr
    (pool.folder / "site.conf").write_text("NUM_SLOTS = 99")
    assert "the slots need 99 Cpus" in pool.run("mc_reconfig", check=False).stderr
    (pool.folder / "site.conf").write_text("Rack = 7\nSTARTD_ATTRS = Rack")
    pool.run("mc_reconfig")
    assert slot(pool, "Rack") == [7]
    (pool.folder / "go").touch()
    assert pool.wait_for(job)["NumJobStarts"] == 1
    assert Event.JOB_DISCONNECTED not in [event.type for event in pool.events(job)]


def test_a_host_that_is_off_stays_so_when_the_pool_comes_up_again(pool):
    pool.run("mc_off", "-peaceful", "-reason", "new fans", "node")
    pool.wait_until(lambda: not pool.pids("startd"))
    pool.down()
    with pytest.warns(UserWarning, match="the startd was turned off"):
        pool.up()
    assert "new fans" in pool.run("mc_status", "-offline").stdout
    assert "node.lab is offline: new fans" in pool.run("mc_status").stdout
    pool.run("mc_on")
    pool.wait_for(pool.submit(executable="/bin/true"))
    assert pool.run("mc_status", "-offline").stdout == ""


def test_a_reservation_is_booked_listed_and_cancelled(pool):
    booking = ["minicondor", "reserve", "--from", "+2h", "--for", "90m", "--users", "ann,bob"]
    assert "nothing is reserved" in pool.run(*booking, "node", "nowhere", check=False).stderr
    id = pool.run(*booking, "node").stdout.split("Reservation ")[1].split()[0]
    (listed,) = slot(pool, "Reservations")[0]
    assert listed["EndTime"] - listed["StartTime"] == 5400
    assert "ann,bob" in pool.run("minicondor", "reserve").stdout
    pool.run("minicondor", "reserve", "--cancel", id)
    assert slot(pool, "Reservations") == [None]


def test_userprio_sets_and_shows(pool):
    pool.run("mc_userprio", "-setfactor", "ann@lab", "10", "-setprio", "ann@lab", "1e6")
    row = pool.run("mc_userprio", "-allusers", "-priority", "-c", 'Name == "ann@lab"').stdout
    assert float(row.splitlines()[1].split()[1]) == pytest.approx(1e7, rel=0.01)
    pool.run("mc_userprio", "-delete", "ann")
    assert "there is no account" in pool.run("mc_userprio", "-delete", "ann", check=False).stderr


def test_the_negotiator_can_be_turned_off_and_mail_can_go_by_sendmail(pool):
    sendmail = pool.script(
        "sendmail", f"cat >{pool.folder}/draft; mv {pool.folder}/draft {pool.folder}/sent"
    )
    (pool.folder / "site.conf").write_text(f"SENDMAIL = {sendmail}\nEMAIL_DOMAIN = lab")
    pool.run("mc_reconfig")
    pool.run("mc_off", "-negotiator")
    job = pool.submit(
        executable="/bin/true", notification="complete", notify_user="ann", request_memory=999
    )
    assert "the pool has no negotiator" in pool.run("mc_q", "-analyze", job).stdout
    pool.run("mc_on", "-negotiator")
    pool.wait_until((pool.folder / "sent").exists)
    assert (
        (pool.folder / "sent")
        .read_text()
        .startswith(f"To: ann@lab\nSubject: [minicondor] Job {job}")
    )
