"""Chirp, spoken to a real starter by the real htchirp and by mc_chirp."""

import os
import socket
import sys

import pytest
from htchirp import HTChirp

from minicondor.htcondor import JobEventType
from minicondor.wire.chirp import take_request, write_request
from minicondor.wire.runs import MAX_AD_SIZE


@pytest.fixture
def inside(site, monkeypatch):
    """Starts a job, and lets this process chirp as that job would."""

    def start(**commands):
        script = "cp $_CONDOR_CHIRP_CONFIG $HOME/config; touch $HOME/ready; await go"
        job = site.job(script, **commands)
        site.wait_until((site.folder / "ready").exists)
        monkeypatch.setenv("_CONDOR_CHIRP_CONFIG", str(site.folder / "config"))
        return job

    return start


def finish(pool, job):
    (pool.folder / "go").touch()
    return pool.wait_for(job)


def test_any_word_survives_the_line():
    words = ["a b", "back\\", "new\nline\t\r", os.fsdecode(b"caf\xe9")]
    buffer = bytearray(write_request(*words) + b"rest\\\n")
    assert take_request(buffer) == words
    assert take_request(buffer) is None


def test_htchirp_works_from_inside_a_job(site):
    program = "import htchirp\nwith htchirp.HTChirp() as c: c.set_job_attr('Seen', '6 * 7')"
    job = site.job(f'{sys.executable} -c "{program}"', want_io_proxy=True)
    assert site.wait_for(job).eval("Seen") == 42


def test_a_job_cannot_grow_its_ad_past_the_limit(site, inside):
    job = inside(**{"+WantRemoteUpdates": "true", "+Data": f'"{"x" * (MAX_AD_SIZE - 30_000)}"'})
    with HTChirp() as chirp, pytest.raises(HTChirp.TooBig):
        for number in range(100):
            chirp.set_job_attr(f"More{number}", f'"{"x" * 900}"')
    assert "More0" in finish(site, job)


def test_attributes_and_the_log(site, inside):
    job = inside(**{"+WantRemoteUpdates": "true", "+Source": '"m 31"'})
    with HTChirp() as chirp:
        assert chirp.get_job_attr("source") == '"m 31"'
        assert chirp.get_job_attr("Nothing") == "UNDEFINED"
        for step in range(500):
            chirp.set_job_attr("Step", str(step))
        chirp.set_job_attr("Step", "not an expression")
        chirp.ulog("half way\nthere")
        places = "TransferOutputRemaps", "CheckpointDestination"
        for name in ("Owner", "JobStatus", *places, "WantIOProxy", "AcctGroup"):
            with pytest.raises(HTChirp.NotAuthorized):
                chirp.set_job_attr(name, "1")
        with pytest.raises(HTChirp.InvalidRequest):
            chirp.stat(".")
        site.wait_until(lambda: site.ad(job).get("Step") == 499)
        site.schedd.edit(job, "Source", '"m 33"')
        site.wait_until(lambda: chirp.get_job_attr("Source") == '"m 33"')
    finish(site, job)
    (remark,) = (event for event in site.events(job) if event.type is JobEventType.GENERIC)
    assert "half way there" in str(remark)


def test_only_the_delayed_pair_works_unasked(site, inside):
    job = inside()
    with HTChirp() as chirp:
        chirp.set_job_attr_delayed("ChirpScore", "7")
        chirp.set_job_attr_delayed("Other", "7")
        assert chirp.get_job_attr_delayed("ChirpScore") == "7"
        with pytest.raises(HTChirp.TooBig):
            chirp.set_job_attr_delayed("ChirpLong", "1" * 1000)
        with pytest.raises(HTChirp.InvalidRequest):
            chirp.ulog("hello")
    ad = finish(site, job)
    assert ad["ChirpScore"] == 7 and "Other" not in ad and "ChirpLong" not in ad


def test_files_on_the_access_point(site, inside, tmp_path_factory):
    inside(want_io_proxy=True)
    local = tmp_path_factory.mktemp("sandbox") / "file"
    local.write_bytes(content := os.urandom(1_300_000))
    with HTChirp() as chirp:
        chirp.mkdir("a folder")
        chirp.putfile(str(local), "a folder/copy", 0o440)
        assert (site.folder / "a folder/copy").read_bytes() == content
        assert chirp.stat("a folder/copy")["mode"] == 0o100440
        chirp.getfile("a folder/copy", f"{local}.back")
        assert local.with_suffix(".back").read_bytes() == content
        chirp.write(b"one ", "notes", "wc")
        chirp.write(b"two", "notes", "wa")
        chirp.write(b"T", "notes", offset=4)
        assert chirp.read("notes", 100) == b"one Two" and chirp.read("notes", 2, 5) == b"wo"
        chirp.rename("notes", "a folder/notes")
        assert chirp.getlongdir("a folder")["notes"]["size"] == 7
        for error, attempt in (
            (HTChirp.DoesntExist, lambda: chirp.unlink("absent")),
            (HTChirp.AlreadyExists, lambda: chirp.write(b"x", "a folder/notes", "wcx")),
            (HTChirp.IsDir, lambda: chirp.getfile("a folder", os.devnull)),
            (HTChirp.NotEmpty, lambda: chirp.rmdir("a folder")),
            (HTChirp.BadFD, lambda: chirp._write(99, b"lost", 4)),
        ):
            with pytest.raises(error):
                attempt()
        chirp.rmall("a folder")
    assert not (site.folder / "a folder").exists()


def test_bad_requests_get_their_codes(site, inside):
    job = inside(want_io_proxy=True)
    host, port, cookie = (site.folder / "config").read_text().split()

    def replies(text):
        with socket.create_connection((host, int(port))) as line:
            line.sendall(text.encode())
            line.shutdown(socket.SHUT_WR)
            return line.makefile().read().split()

    assert replies("cookie wrong\n") == replies("get_job_attr Owner\n") == ["-1"]
    nonsense = ["", "dance", "read x y", "open a q 0", "mkdir a 1e99", "write 3 -1", "stat a\0"]
    assert replies("\n".join([f"cookie {cookie}", *nonsense, ""])) == ["0"] + ["-8"] * 7
    assert replies(f"cookie {cookie}\n" + "x" * 5120) == ["0", "-5"]
    finish(site, job)


def test_mc_chirp(site):
    script = """
        echo one | mc_chirp put - notes; echo two >more; mc_chirp put -mode wa more notes
        mc_chirp fetch notes -; mc_chirp read -offset 4 notes 2; echo
        mc_chirp set_job_attr Stage two\\ words; mc_chirp remove absent; echo $?
    """
    job = site.job(script, want_io_proxy=True)
    site.wait_for(job)
    assert site.stdout(job) == "one\ntwo\ntw\n1\n"
    assert "Stage was not set" in site.stderr(job)
    assert "remove absent: no such file" in site.stderr(job)
    assert "only inside a running job" in site.run("mc_chirp", "ulog", "x", check=False).stderr
