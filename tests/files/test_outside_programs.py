"""Plugins and chirp against other people's programs. `make test-files` installs those."""

import contextlib
import os
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest

from minicondor.model.jobs import JobStatus

pytestmark = pytest.mark.outside


def htcondors(name):
    places = (Path(folder).parent / "libexec/condor" / name for folder in os.get_exec_path())
    return next(path for path in places if path.exists() and not path.is_symlink())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serving(pool, command, is_ready, **variables):
    def answers():
        with contextlib.suppress(OSError), is_ready():
            return True

    with subprocess.Popen(command, env=os.environ | variables, stdin=subprocess.DEVNULL) as server:
        try:
            pool.wait_until(answers)
            yield
        finally:
            server.kill()


def test_htcondors_curl_plugin_runs_unchanged(own_site, web):
    pool, web.files["/a"] = own_site, b"scan"
    pool.up(FILETRANSFER_PLUGINS=htcondors("curl_plugin"))
    (slot,) = pool.collector.query(constraint="PartitionableSlot")
    assert "dav" in slot["HasFileTransferPluginMethods"].split(",")
    fine = pool.job(
        "mkdir d; cat a a >d/b",
        transfer_input_files=f"{web.url}/moved/a?x=1",
        transfer_output_files="d/b",
        output_destination=f"{web.url}/out",
    )
    missing = pool.job("true", transfer_input_files=f"{web.url}/absent")
    assert pool.wait_for(fine)["TransferOutputStats"]["HttpFilesCountTotal"] == 1
    assert web.files["/out/b"] == b"scanscan"
    ad = pool.wait_for(missing, JobStatus.HELD)
    assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (13, 256)
    assert "curl_plugin failed" in ad["HoldReason"] and "404" in ad["HoldReason"]


def test_htcondors_chirp_client(site):
    script = f"""
        chirp() {{ CONDOR_CONFIG=/dev/null {htcondors("condor_chirp")} "$@" || echo failed "$@"; }}
        echo one >a; : >empty
        chirp put a notes; chirp put -mode cwa a notes; chirp put empty void; chirp fetch notes -
        chirp remove void; chirp set_job_attr Stage '"two words"'; chirp get_job_attr Stage
    """
    job = site.job(script, want_io_proxy=True)
    assert site.wait_for(job)["Stage"] == "two words"
    assert site.stdout(job) == 'one\none\n"two words"\n'


def test_s3_against_minio(site, tmp_path_factory):
    import boto3

    address, data = f"127.0.0.1:{free_port()}", tmp_path_factory.mktemp("minio")
    keys = {"id": "tester", "secret": "a secret key", "wrong": "another key"}
    for name, text in keys.items():
        (site.folder / name).write_text(text + "\n")
    command = ["minio", "server", "--quiet", "--address", address, "--certs-dir", data / "certs"]
    with serving(
        site,
        [*command, data / "objects"],
        lambda: urllib.request.urlopen(f"http://{address}/minio/health/cluster"),
        MINIO_ROOT_USER=keys["id"],
        MINIO_ROOT_PASSWORD=keys["secret"],
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
    ):
        store = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://{address}",
            aws_access_key_id=keys["id"],
            aws_secret_access_key=keys["secret"],
        )
        store.create_bucket(Bucket="survey")
        store.put_object(Bucket="survey", Key="night/scan", Body=(scan := os.urandom(9 << 20)))
        allowed, denied = (
            site.job(
                "mkdir d; cp scan d/copy",
                transfer_input_files="s3://survey/night/scan",
                transfer_output_files="d",
                output_destination="s3://survey/products",
                environment=f"S3_ENDPOINT_URL=http://{address}",
                aws_access_key_id_file="id",
                aws_secret_access_key_file=secret,
            )
            for secret in ("secret", "wrong")
        )
        site.wait_for(allowed)
        assert store.get_object(Bucket="survey", Key="products/d/copy")["Body"].read() == scan
        assert "403" in site.wait_for(denied, JobStatus.HELD)["HoldReason"]


def test_rsync_against_its_daemon(site, tmp_path_factory):
    port, data = free_port(), tmp_path_factory.mktemp("rsync")
    (data / "set/sub").mkdir(parents=True)
    (data / "set/sub/a").write_text("a")
    (data / "b c").write_text("b")
    settings = f"use chroot = no\n[m]\npath = {data}\nread only = no\n"
    owner = "uid = 0\ngid = 0\n" * (os.geteuid() == 0)
    (config := site.folder / "rsyncd.conf").write_text(settings + owner)
    command = ["rsync", "--daemon", "--no-detach", f"--config={config}", f"--port={port}"]
    url, place = f"rsync://127.0.0.1:{port}/m", ("127.0.0.1", port)
    with serving(site, [*command, "--address=127.0.0.1"], lambda: socket.create_connection(place)):
        job = site.job(
            "cat set/sub/a b* >set/both; touch top",
            transfer_input_files=f"{url}/set, {url}/b c",
            transfer_output_files="set, top",
            output_destination=f"{url}/new/run",
        )
        missing = site.job("true", transfer_input_files=f"{url}/absent")
        assert site.wait_for(job)["TransferOutputStats"]["RsyncFilesCountTotal"] == 2
        assert "No such file" in site.wait_for(missing, JobStatus.HELD)["HoldReason"]
    assert (data / "new/run/set/both").read_text() == "ab" and (data / "new/run/top").exists()
