"""mc_annex against moto's server, with each machine's own user data run in a namespace."""

import hashlib
import http.server
import io
import os
import re
import shutil
import sysconfig
import threading
import time
import zipfile
from functools import partial
from pathlib import Path

import psutil
import pytest

from minicondor.config import PoolFolder
from minicondor.config.process_records import find_process
from minicondor.htcondor import JobEventType
from minicondor.htcondor.remote import connect_with_token
from minicondor.security.levels import Level
from minicondor.security.tokens import Token
from minicondor.testing import Pool
from minicondor.tools.annex import inventory, launch
from minicondor.tools.annex.command import main
from minicondor.tools.annex.ec2 import Ec2, this_user
from minicondor.wire.address import Address
from minicondor.wire.message import Refused
from tests.services.ec2 import KEY, REFUSED_KEYS, REGIONS, SECRET, Ec2Server, Machine
from tests.services.servers import Relay, free_port

pytestmark = pytest.mark.services
NO_STARTD = "MASTER COLLECTOR NEGOTIATOR SCHEDD"
MAY = {"+MayUseAWS": True}
# It saves a file when it is evicted, and succeeds once it finds that.
EVICTABLE = """#!/bin/bash
[ -e saved ] && exit
trap 'touch saved; exit 1' TERM
echo ready
sleep 600 & wait
"""


@pytest.fixture(scope="module")
def server():
    server = Ec2Server()
    server.clients = {region: server.client(region) for region in REGIONS}
    server.images = {
        region: client.register_image(Name="linux", RootDeviceName="/dev/sda1")["ImageId"]
        for region, client in server.clients.items()
    }
    yield server
    server.close()


@pytest.fixture(scope="module")
def pool():
    with Pool(DAEMON_LIST=NO_STARTD, timeout=60) as pool:
        yield pool


class Cloud:
    def __init__(self, server, pool, relay, folder, capsys):
        self.server, self.pool, self.relay, self.folder = server, pool, relay, folder
        self.capsys, self.machines = capsys, []
        self.client = server.clients["us-east-1"]
        self.collector = Address.parse(
            find_process(PoolFolder(pool.directory), "collector").address
        )

    def run(self, *words, status=0):
        self.capsys.readouterr()
        code = main(list(map(str, words)))
        printed = "".join(self.capsys.readouterr())
        assert code == status, printed
        assert SECRET not in printed and "eyJ" not in printed
        return printed

    def start(self, name, *flags, count=1, region="us-east-1", wait=False, status=0):
        words = ["-annex-name", name, "-count", count, "-ami", self.server.images[region], "-yes"]
        words += ["-aws-region", region, "-collector", self.collector.place, "-set", "NUM_CPUS=2"]
        return self.run(*words, *flags, *["-no-wait"] * (not wait), status=status)

    def running(self, region="us-east-1"):
        only = [{"Name": "instance-state-name", "Values": ["running"]}]
        found = self.server.clients[region].describe_instances(Filters=only)["Reservations"]
        return [each["InstanceId"] for group in found for each in group["Instances"]]

    def boot(self, **image):
        booted = {machine.id for machine in self.machines}
        ids = [id for id in self.running() if id not in booted]
        new = [Machine(self.client, id, self.folder / id, **image) for id in ids]
        self.machines += new
        return new

    def launches(self):
        return [each for each in self.server.requests if each["Action"] == "RunInstances"]

    def evictable_job(self):
        script = self.pool.script("evictable.sh", EVICTABLE)
        when = {"when_to_transfer_output": "ON_EXIT_OR_EVICT", "stream_output": True}
        job = self.pool.submit(MAY | when, executable=script)
        self.pool.wait_for(job, JobEventType.EXECUTE, new_hosts=True)
        output = self.pool.folder / self.pool.ad(job)["Out"]
        self.pool.wait_until(lambda: output.exists() and output.read_text())
        return job


@pytest.fixture
def cloud(server, pool, tmp_path, monkeypatch, capsys):
    server.requests.clear()
    server.before_answer, server.denied_region, server.lagging = lambda request: None, None, False
    with Relay(server.port) as relay:
        (tmp_path / ".aws").mkdir()
        (tmp_path / ".aws" / "config").write_text(
            f"[default]\nendpoint_url = http://127.0.0.1:{relay.port}\n"
            f"aws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
        )
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("MINICONDOR_POOL", str(pool.directory))
        cloud = Cloud(server, pool, relay, tmp_path, capsys)
        yield cloud
    pool.run("mc_rm", "-all", check=False)
    for machine in cloud.machines:
        machine.destroy()
        print(machine.console)
    for region, client in server.clients.items():
        if ids := cloud.running(region):
            client.terminate_instances(InstanceIds=ids)


def token_in(machine):
    return Token.parse(re.search(r'"token":"(.*?)"', machine.user_data)[1])


def test_machines_join_run_only_jobs_that_may_use_them_and_are_ended(cloud, pool):
    cloud.start("my-first_annex", count=2)
    machines = cloud.boot()
    assert cloud.start("my-first_annex", count=2, wait=True).count("has joined") == 2
    ids = sorted(machine.id for machine in machines)
    slots = pool.run("mc_status", "-annex", "my-first_annex", "-af", "EC2InstanceID").stdout
    assert sorted(slots.split()) == ids
    rows = [row.split() for row in cloud.run("-status").splitlines()[1:]]
    assert [(row[1], row[6]) for row in rows] == [(id, "yes") for id in ids]

    at_home = pool.submit(executable="/bin/true")
    job = pool.submit(MAY, shell="id -un; echo $$(AnnexName)")
    pool.wait_for(job)
    assert pool.stdout(job).split() == ["nobody", "my-first_annex"]

    token, long_job = token_in(machines[0]), cloud.evictable_job()
    assert token.claims.levels == {Level.ADVERTISE_STARTD, Level.ADVERTISE_MASTER, Level.READ}
    assert token.claims.expires == pytest.approx(time.time() + 50 * 60, abs=110)
    arguments = [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]
    shown = [arguments, pool.logs(), pool.run("mc_status", "-any", "-l").stdout]
    shown += [cloud.client.describe_instances(), machines[0].console]
    assert token.reveal().rpartition(".")[2] not in str(shown)

    cloud.run("-annex-name", "my-first_annex", "-end")
    assert not cloud.running() and "No machine is running" in cloud.run("status")
    assert pool.ad(long_job)["JobStatus"] == 1 and pool.ad(at_home)["NumJobStarts"] == 0
    with pytest.raises(Refused, match="revoked"):
        connect_with_token("collector", cloud.collector, PoolFolder(pool.directory), token)
    for machine in machines:
        assert "token was revoked" in machine.await_poweroff()
        assert re.fullmatch(r"shutdown -P \+(49|50)", machine.calls[0])
        assert "poweroff" in (machine.folder / "record/per-boot/minicondor-annex").read_text()


def test_a_spot_notice_evicts_and_the_job_goes_on_elsewhere(cloud, pool):
    cloud.start("spot", "-spot-price", 0.05)
    (first,) = cloud.boot()
    job = cloud.evictable_job()
    first.give_spot_notice()
    assert "taking this spot machine back" in first.await_poweroff()
    cloud.start("spot")
    cloud.boot()
    ad = pool.wait_for(job, new_hosts=True)
    assert (ad["NumJobStarts"], ad["ExitCode"]) == (2, 0)
    assert first.id not in cloud.running()


def test_a_machine_ends_when_idle_at_its_deadline_or_when_the_pool_is_gone(cloud):
    only_silence = "-idle", 4 / 3600, "-set", "STARTD_NOCLAIM_SHUTDOWN=0"
    with Relay(cloud.collector.port) as way:
        cloud.start("cut-off", "-collector", f"127.0.0.1:{way.port}", *only_silence)
        (cut_off,) = cloud.boot()
        cloud.evictable_job()
    cloud.start("idle", "-idle", 1 / 3600)
    (idle,) = cloud.boot()
    cloud.start("brief", "-duration", 8 / 3600)
    (brief,) = cloud.boot()
    assert "there is no work" in idle.await_poweroff()
    assert "the pool is gone" in cut_off.await_poweroff()
    assert "the time is nearly up" in brief.await_poweroff()
    assert not cloud.running()


def test_a_machine_that_cannot_start_powers_off_and_is_reported(cloud, monkeypatch):
    monkeypatch.setattr(launch, "EC2_POLL_INTERVAL", 0)
    (setup := cloud.folder / "setup").write_text("#!/bin/sh\necho '$(set up)'\nEND 2>&-\n")
    cloud.start("broken", "-setup-script", setup)
    (machine,) = cloud.boot()
    assert machine.await_poweroff() == "$(set up)\n"

    def boot_bare(request):
        for machine in cloud.boot(has_minicondor=False):
            machine.await_poweroff()

    cloud.server.before_answer = boot_bare
    assert "1 of 1 machine(s) did not join" in cloud.start("bare", wait=True, status=1)
    assert "minicondor" in cloud.machines[-1].console and not cloud.running()


def test_a_machine_that_never_runs_its_user_data_is_ended(cloud):
    printed = cloud.start("deaf", "-join-timeout", 1, wait=True, status=1)
    assert "have been ended" in printed and not cloud.running()


def test_minicondor_is_installed_from_the_wheel_that_is_named(cloud, pool):
    """There is no registry here, so this wheel leads to the installation under test."""
    wheel, info = cloud.folder / "minicondor-0-py3-none-any.whl", "minicondor-0.dist-info"
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("a.pth", f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
        files.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: minicondor\nVersion: 0\n")
        files.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr(f"{info}/RECORD", "")
        script = "[console_scripts]\nminicondor = minicondor.tools.pool:main\n"
        files.writestr(f"{info}/entry_points.txt", script)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=cloud.folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
        url = f"http://127.0.0.1:{web.server_port}/{wheel.name}#sha256={digest}"
        cloud.start("wheel", "-install", url)
        cloud.boot(has_minicondor=False, environment={"PIP_DISABLE_PIP_VERSION_CHECK": "1"})
        assert "has joined" in cloud.start("wheel", "-join-timeout", 90, wait=True)
        web.shutdown()


def test_a_provisioner_waits_for_the_machines_and_the_dag_ends_them(cloud, pool):
    folder = shutil.copytree(Path(__file__).parents[2] / "examples/annex", cloud.folder / "dag")
    flags = f"{cloud.server.images['us-east-1']} -collector {cloud.collector.place}"
    script = (folder / "annex.sh").read_text().replace("YOUR_AMI", flags)
    script = script.replace("set -e", "set -e; export AWS_EC2_METADATA_DISABLED=true")
    (folder / "annex.sh").write_text(script)
    submitted = pool.run("sh", "-c", 'cd "$0"; mc_submit_dag cloud.dag', folder).stdout
    dag = re.search(r"cluster (\d+)", submitted)[1] + ".0"
    pool.wait_until(cloud.running)
    assert not pool.schedd.query('DAGNodeName == "work"')
    ids = {machine.id for machine in cloud.boot()}
    assert pool.wait_for(dag, new_hosts=True)["ExitCode"] == 0
    assert {(folder / f"work.{n}.out").read_text().split()[-1] for n in range(4)} <= ids
    assert len(ids) == 2 and not cloud.running()


def test_one_call_sets_the_tags_the_price_and_what_ends_a_machine(cloud):
    cloud.start("tagged", "-tag", "cost centre", "a b", "-spot-price", "0.05", "-disk", 40)
    (request,) = cloud.launches()
    spot = "InstanceMarketOptions.SpotOptions"
    assert request.items() >= {
        ("InstanceInitiatedShutdownBehavior", "terminate"),
        (f"{spot}.MaxPrice", "0.05"),
        (f"{spot}.SpotInstanceType", "one-time"),
        ("MetadataOptions.HttpTokens", "required"),
        ("BlockDeviceMapping.1.Ebs.DeleteOnTermination", "true"),
        ("BlockDeviceMapping.1.Ebs.VolumeSize", "40"),
    }
    tagged = [{"Name": "tag:cost centre", "Values": ["a b"]}]
    assert cloud.client.describe_instances(Filters=tagged)["Reservations"]
    assert "Spot = true" in cloud.run("-status", "-classad", "-annex-name", "tagged")


def test_machines_are_listed_and_ended_in_every_region_with_no_pool(cloud, monkeypatch):
    for count in (1, 2, 3):
        cloud.start("far", count=count, region="eu-west-1")
    cloud.start("far")
    cloud.start("other")
    monkeypatch.setenv("MINICONDOR_POOL", str(cloud.folder / "gone"))
    listed = cloud.run("-status")
    assert len(re.findall(r"(?m)^far .* \? ", listed)) == 4 and "cannot ask the pool" in listed
    assert "no collector runs" in cloud.start("new", status=1) and len(cloud.launches()) == 5

    assert "machines of far, other are still running" in cloud.run("-end", "-annex-name", "Far")

    cloud.server.denied_region = "us-east-1"
    assert "eu-west-1" in cloud.run("-status", "-aws-region", "eu-west-1")
    cloud.server.denied_region = "eu-west-1"
    assert re.search("(?s)other .*may not be complete", cloud.run("-status", status=1))
    assert "machines may be left" in cloud.run("-end", "-annex-name", "far", status=1)
    assert len(cloud.running()) == 1
    cloud.server.denied_region = None
    monkeypatch.setenv("MINICONDOR_CONFIG", str(cloud.folder / "missing.conf"))
    assert "cannot revoke" in cloud.run("-end", "-annex-name", "far")
    assert not cloud.running("eu-west-1") and len(cloud.running()) == 1


def test_a_closed_pipe_spares_no_machine(cloud, monkeypatch):
    def closed(lines):
        raise BrokenPipeError

    for region in REGIONS:
        cloud.start("piped", region=region)
    monkeypatch.setattr(inventory, "print_lines", closed)
    with pytest.raises(BrokenPipeError):
        regions = Ec2(None).all_regions()
        inventory.end(
            regions, "piped", this_user(), lambda: cloud.pool.collector, lambda: cloud.pool.schedd
        )
    assert not any(map(cloud.running, REGIONS))


def test_ending_spares_other_users_and_gets_past_a_protected_machine(cloud):
    cloud.start("shared", count=4)
    bobs, protected, *_ = cloud.running()
    tags = {"minicondor:started_by": "bob@lab", "minicondor:deadline": "1"}
    cloud.client.create_tags(
        Resources=[bobs], Tags=[{"Key": k, "Value": v} for k, v in tags.items()]
    )
    cloud.client.modify_instance_attribute(
        InstanceId=protected, DisableApiTermination={"Value": True}
    )
    assert f"cannot end {protected}" in cloud.run("-end", "-annex-name", "shared", status=1)
    assert set(cloud.running()) == {bobs, protected}
    cloud.client.modify_instance_attribute(
        InstanceId=protected, DisableApiTermination={"Value": False}
    )
    assert "machines of bob@lab" in cloud.run("-end", "-annex-name", "shared")
    cloud.run(
        *re.search("past their deadline; run: mc_annex (.*)", cloud.run("-status"))[1].split()
    )
    assert not cloud.running()


@pytest.mark.parametrize("attempts", [1, 2])
def test_a_cut_in_mid_call_starts_nothing_twice(cloud, monkeypatch, attempts):
    def cut_once(request):
        if request["Action"] == "RunInstances" and not cloud.relay.cuts:
            cloud.relay.cut(answered=0)

    name, cloud.server.before_answer = f"cut{attempts}", cut_once
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", str(attempts))
    monkeypatch.setattr(launch, "CLIENT_TOKEN_PERIOD", 1 << 40)
    if attempts == 1:
        assert "`mc_annex -status` lists them" in cloud.start(name, count=2, status=1)
        cloud.server.lagging = True
        assert "another run has just started" in cloud.start(name, count=2, status=1)
        cloud.server.lagging = False
    cloud.start(name, count=2)
    assert cloud.relay.cuts == 1 and len(cloud.running()) == 2
    assert cloud.run("-status").count(name) == 2


@pytest.mark.parametrize("key", [*REFUSED_KEYS, None, "down"])
def test_bad_credentials_and_a_server_that_is_down_are_named(cloud, monkeypatch, key):
    cause = f"({REFUSED_KEYS.get(key)}); check ~/.aws"
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    if key in REFUSED_KEYS:
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", key)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    elif key == "down":
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
        cause = "Could not connect"
    else:
        (cloud.folder / ".aws/config").write_text("[default]\nendpoint_url = http://127.0.0.1:1\n")
        cause = "Unable to locate credentials; check ~/.aws"
    assert cause in cloud.start("a", status=1)
    assert cause in cloud.run("-status", status=1)
    assert cause in cloud.run("-end", "-annex-name", "a", status=1)


def test_a_mistake_rents_nothing(cloud, monkeypatch):
    (long := cloud.folder / "long").write_text("#!/bin/sh\n" + "#" * 13000)
    (dos := cloud.folder / "dos").write_bytes(b"#!/bin/sh\r\n")
    windows = cloud.client.register_image(Name="windows")["ImageId"]
    cloud.server.make_windows(windows)
    for flags, cause in (
        (["-ami", windows], "is a Windows image"),
        (["-annex-name", "a*"], "cannot name an annex"),
        (["-duration", "nan"], "-duration needs hours"),
        (["-spot-price", "$1"], "needs a number"),
        (["-spot-price", 0], "more than 0.001"),
        (["-tag", "minicondor:annex", "b"], "reserved"),
        (["-install", "minicondor"], "wheel's https:// URL"),
        (["-set", "NUM_CPUS=many"], "NUM_CPUS"),
        (["-set", "A=\udcff"], "UTF-8"),
        (["-setup-script", long], "EC2 takes 16384"),
        (["-setup-script", dos], "dos:1: "),
        (["-ami", "ami-00000000"], "ami-00000000"),
        (["-end"], "cannot be used together"),
    ):
        assert cause in cloud.start("a", *flags, status=1)
    words = "-annex-name", "a", "-count", 1, "-ami", cloud.server.images["us-east-1"]
    assert "no rented machine could reach" in cloud.run(*words, "-yes", status=1)
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    assert "Nothing was started" in cloud.run(*words, "-collector", "127.0.0.1", status=1)
    assert not cloud.launches()
