"""Plugins, called by a real starter."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from minicondor.classad import parseAds
from minicondor.htcondor import JobEventType
from minicondor.model.jobs import JobStatus
from minicondor.security.tls import new_identity, server_context

EXAMPLE = Path(__file__).parents[2] / "examples/plugin"
GOOD = '[ TransferUrl = "demo://x/result"; TransferSuccess = true ]'
BAD = '[ TransferUrl = "demo://x/result"; TransferSuccess = false; TransferError = "disk\\nfull" ]'


def uploading(pool, plugin, script="echo said; touch result", **commands):
    pool.script("demo_plugin", plugin)
    commands = {"transfer_output_files": "result", **commands}
    return pool.job(
        script, transfer_plugins="demo = demo_plugin", output_destination="demo://x", **commands
    )


@pytest.mark.parametrize(
    ("plugin", "subcode", "words"),
    [
        (f"echo '{BAD}' >$4; exit 3", 768, "disk full ( URL file = demo://x/result )"),
        (f"echo '{BAD}' >$4", 1, "disk full"),
        (f"echo '{GOOD}' >$4; echo no quota >&2; exit 1", 256, "exited with status 1: no quota"),
        ("echo nothing to do", -1004, "no result for demo://x/result: nothing to do"),
        ("echo '[ Transfer' >$4", -1004, "no result"),
        (f"echo '{GOOD.replace('result', 'other')}' >$4", -1004, "no result for demo://x/result"),
        ("kill -9 $$", 9, "died of signal 9"),
        ("#!/no/such/shell\n", -1003, "interpreter"),
    ],
)
def test_a_plugin_that_fails_holds_the_job_once(site, plugin, subcode, words):
    stale = f"echo said; touch result; echo '{GOOD}' >.demo_plugin.out"
    job = uploading(site, plugin, stale)
    ad = site.wait_for(job, JobStatus.HELD)
    assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"], ad["NumJobStarts"]) == (12, subcode, 1)
    assert words in ad["HoldReason"] and "\n" not in ad["HoldReason"]
    assert site.stdout(job) == "said\n"


def test_a_download_that_makes_no_file_gets_a_warning(site):
    site.script("liar", f"echo '{GOOD}' >$4")
    job = site.job("true", transfer_plugins="demo = liar", transfer_input_files="demo://x/result")
    site.wait_for(job)
    assert any("made no file" in event.get("ErrorMsg", "") for event in site.events(job))


def test_removing_a_job_ends_its_upload(site):
    job = uploading(site, f"echo $$ >{site.folder}/pid; exec sleep 100")
    pid = site.wait_until(lambda: (p := site.folder / "pid").exists() and p.read_text().strip())
    site.remove(job)
    site.wait_for(job, JobEventType.JOB_ABORTED)
    assert not Path(f"/proc/{pid}").exists()


@pytest.mark.parametrize(
    ("declares", "urls"),
    [
        ("TransfersFolders = true", ["d"]),
        ("TransfersFolders = false", ["d", "d/e", "d/e/f", "d/g"]),
        ("MultipleFileSupport = true", ["d/e/f", "d/g"]),
    ],
)
def test_a_plugin_gets_folders_only_if_it_declares_them(site, declares, urls):
    plugin = f"""
        [ $1 = -classad ] && exec printf 'SupportedMethods = "demo"\\n{declares}'
        grep -o 'demo://[^"]*' $2 | tee {site.folder}/urls |
            sed 's/.*/[ TransferUrl = "&"; TransferSuccess = true ]/' >$4
    """
    site.wait_for(
        uploading(site, plugin, "mkdir -p d/e; touch d/e/f d/g", transfer_output_files="d")
    )
    assert (site.folder / "urls").read_text().split() == [f"demo://x/{url}" for url in urls]


@pytest.mark.parametrize("version", [2, 4])
def test_a_plugin_gets_the_jobs_data_for_it(own_site, version):
    site = own_site
    plugin = f"""
        [ $1 = -classad ] && exec printf 'SupportedMethods = "demo"\\nProtocolVersion = {version}'
        cp $2 {site.folder}/asked; echo '{GOOD}' >$4
    """
    data = {"MY.PluginData": "1", "MY.demo_PluginData": "2", "MY.other_PluginData": "3"}
    site.up(FILETRANSFER_PLUGINS=site.script("demo_plugin", plugin))
    site.wait_for(site.job("touch result", output_destination="demo://x", **data))
    ads = [dict(ad) for ad in parseAds((site.folder / "asked").read_text())]
    assert ads[-1].pop("Url") == "demo://x/result" and ads[-1].pop("LocalFileName")
    if version == 2:
        assert ads == [{"PluginData": 1, "demo_PluginData": 2}]
    else:
        assert ads == [{"PluginData": 1}, {"Protocol": "demo", "demo_PluginData": 2}, {}]


def test_an_empty_folder_needs_no_call_of_an_htcondor_plugin(site):
    site.wait_for(uploading(site, "exit 1", "mkdir d", transfer_output_files="d"))


def test_stray_lines_in_a_plugins_description_are_skipped(site):
    plugin = f"""
        [ $1 = -classad ] && exec printf '%s\\n' '[info] starting' 'SupportedMethods = "demo"' \\
            'Version = 1.2.3' '' 'TransfersFolders = true' 'all done!'
        echo '{GOOD}' >$4
    """
    site.wait_for(uploading(site, plugin, "mkdir result; touch result/a"))


def test_a_job_sets_the_retries_with_htcondors_variable(site, web):
    url = f"{web.url}/busy"
    job = site.job("true", transfer_input_files=url, environment="CURL_MAX_RETRY_ATTEMPTS=1")
    assert "503 Service Unavailable (2 tries)" in site.wait_for(job, JobStatus.HELD)["HoldReason"]


def test_the_pools_plugins_are_asked_advertised_and_timed(own_site):
    pool = own_site
    plugin = """
        [ $1 = -classad ] &&
            exec printf '%s\\n' 'SupportedMethods = "Old,slow"' 'StartdAttrs = "Tape"' 'Tape = 7'
        case $1 in slow*) exec sleep 100 ;; *) echo "$1" >$2 ;; esac
    """
    paths = [pool.script("old_plugin", plugin), pool.script("mute", "exit 1"), "/absent"]
    pool.up(FILETRANSFER_PLUGINS=",".join(map(str, paths)), MAX_FILE_TRANSFER_PLUGIN_LIFETIME=1)
    (slot,) = pool.collector.query(constraint="PartitionableSlot")
    assert {"file", "https", "old"} <= set(slot["HasFileTransferPluginMethods"].split(","))
    assert slot["Tape"] == 7
    slow = pool.job("true", transfer_input_files="slow://a")
    pool.wait_for(job := pool.job("cat a b", transfer_input_files="old://a, old://b"))
    assert pool.stdout(job) == "old://a\nold://b\n"
    assert pool.wait_for(slow, JobStatus.HELD)["HoldReasonSubCode"] == 62


def test_http_retries_follows_redirects_and_puts(site, web):
    web.files.update({"/a": b"one ", "/b": b"two"})
    job = site.job(
        "mkdir d; cat a b >'d/c d'; echo said",
        transfer_input_files=f"{web.url}/flaky/a?key=1, {web.url}/moved/b",
        transfer_output_files="d",
        output_destination=f"{web.url}/moved/flaky",
        output="told",
    )
    ad = site.wait_for(job)
    assert web.files["/d/c%20d"] == b"one two"
    assert (site.folder / "told").read_text() == "said\n"
    assert ad["TransferInputStats"]["HttpSizeBytesTotal"] == 7


def test_http_tells_the_status_and_keeps_the_secrets(site, web):
    job = site.job("true", transfer_input_files=f"{web.url}/absent?token=hush")
    reason = site.wait_for(job, JobStatus.HELD)["HoldReason"]
    assert "404" in reason and "/absent" in reason and "hush" not in reason
    assert web.asked == ["/absent"]


def test_file_urls_move_folders_and_stdout(site):
    (site.folder / "in/sub").mkdir(parents=True)
    (site.folder / "in/sub/a").write_text("a")
    job = site.job(
        "cat in/sub/a",
        transfer_input_files=f"file://{site.folder}/in",
        transfer_output_files="in",
        output_destination=f"file://{site.folder}/store",
        output=f"file://{site.folder}/store/told",
    )
    site.wait_for(job)
    assert (site.folder / "store/in/sub/a").read_text() == "a"
    assert (site.folder / "store/told").read_text() == "a"


def test_a_fetched_folders_content_does_not_replace_the_ads(site):
    (site.folder / "in").mkdir()
    for name in (".job.ad", "data"):
        (site.folder / "in" / name).write_text("Stale = true\n")
    job = site.job("grep -l ^Stale .job.ad data", transfer_input_files=f"file://{site.folder}/in/")
    site.wait_for(job)
    assert site.stdout(job) == "data\n"


def test_https_trusts_only_the_certificates_that_the_host_does(web, tmp_path):
    (identity := tmp_path / "identity.pem").write_bytes(new_identity())
    web.socket = server_context(identity).wrap_socket(web.socket, server_side=True)
    web.files["/a"] = b"a"
    url = web.url.replace("http", "https")
    (tmp_path / "in").write_text(f'[ Url = "{url}/a"; LocalFileName = "{tmp_path}/a" ]')
    command = [sys.executable, "-m", "minicondor.plugins.http", "-infile", "in", "-outfile", "out"]
    assert subprocess.run(command, cwd=tmp_path, env={"HTTP_TRIES": "1"}).returncode == 1
    assert "CERTIFICATE_VERIFY_FAILED" in (tmp_path / "out").read_text()
    assert not (tmp_path / "a").exists()


def test_the_example(site, monkeypatch):
    shutil.copytree(EXAMPLE, site.folder, dirs_exist_ok=True)
    with zipfile.ZipFile(site.folder / "texts.zip", "w") as archive:
        archive.writestr("job.sub", "three short words")
    monkeypatch.setenv("PWD", str(site.folder))
    site.run("mc_submit", "job.sub")
    site.run("mc_wait", "-wait", 20, "job.log")
    assert (site.folder / "words.txt").read_text() == "3 job.sub\n"
    assert len((EXAMPLE / "zip_plugin.py").read_text().splitlines()) <= 20


def test_a_plugin_is_asked_for_a_missing_output_and_its_answer_is_kept(site):
    ad = site.wait_for(
        job := uploading(site, f"echo '{BAD}' >$4; exit 3", "touch Result"), JobStatus.HELD
    )
    assert ad["HoldReasonSubCode"] == 768 and "did you mean Result?" in ad["HoldReason"]
    wanted = (
        "EpochAdType",
        "OutputPluginInvocations[0].ExitCode",
        "OutputPluginResultList[0].TransferUrl",
    )
    shown = site.run("mc_history", "-transfer-history:o", job, "-af", *wanted).stdout
    assert shown == "OUTPUT 3 demo://x/result\n"
