"""PersonalPool, and the knobs and debug log of the program that uses it."""

import gc
import os

import pytest

import minicondor.htcondor as htcondor
from minicondor.config import PoolFolder
from minicondor.htcondor.debug_log import debug_log
from minicondor.htcondor.personal import PersonalPool, PersonalPoolState

CONFIG = {"NUM_CPUS": 3, "DOCKER": None}


@pytest.fixture
def param():
    yield htcondor.param
    htcondor.set_subsystem("TOOL")
    htcondor.reload_config()


def test_a_block_selects_the_pool_and_its_folder_keeps_the_queue(tmp_path):
    before = dict(os.environ)
    with PersonalPool(tmp_path / "p", CONFIG, raw_config="MEMORY = $(NUM_CPUS)00") as pool:
        assert pool.get_config_val("MEMORY") == htcondor.param["MEMORY"] == "300"
        assert pool.get_config_val("ABSENT", "none") == "none"
        assert pool.collector.query(htcondor.AdType.Startd)[0]["TotalCpus"] == 3
        htcondor.Schedd().submit(htcondor.Submit(executable="/bin/true", hold=True))
        assert pool.who()["SCHEDD"] == "Alive"
    assert pool.state is PersonalPoolState.STOPPED and not pool.who()
    assert dict(os.environ) == before and htcondor.param.get("MEMORY") != "300"
    with pool:
        assert pool.run_command(["condor_q", "-af", "JobStatus"]).stdout == "5"


def test_a_pool_stops_with_its_object_unless_it_is_detached(tmp_path):
    folder = PoolFolder(tmp_path / "p")
    with pytest.raises(htcondor.HTCondorException, match="no pool is running"):
        PersonalPool.attach(folder.path)
    with PersonalPool(folder.path, CONFIG, detach=True):
        pass
    gc.collect()
    pool = PersonalPool.attach(folder.path)
    with pytest.raises(htcondor.HTCondorException, match=r"use PersonalPool\.attach"):
        PersonalPool(folder.path).start()
    assert pool.get_config_val("NUM_CPUS") == "3"
    pool.stop()
    later = PersonalPool(folder.path, CONFIG, use_config=False).start()
    del pool
    gc.collect()
    assert folder.is_running()
    del later
    gc.collect()
    assert not folder.is_running()


def test_the_latest_pool_is_selected_from_when_it_is_made(tmp_path):
    before = dict(os.environ)
    first, second = (PersonalPool(tmp_path / name, {"COLOUR": name}) for name in ("red", "blue"))
    assert first.state is PersonalPoolState.INITIALIZED and first.get_config_val("COLOUR") == "red"
    with first.use_config():
        assert htcondor.param["COLOUR"] == "red"
    first.stop()
    assert htcondor.param["COLOUR"] == "blue" and PoolFolder.locate().path == second.local_dir
    second.stop()
    assert dict(os.environ) == before


def test_a_mistake_in_the_configuration_names_its_line(tmp_path):
    with pytest.raises(htcondor.HTCondorException, match="condor_config, line 3"):
        PersonalPool(tmp_path / "p", CONFIG, raw_config="no equals sign").start()
    assert not PoolFolder(tmp_path / "p").is_running()


def test_a_subsystem_has_its_own_knobs(param, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("SIZE = 1\nSCHEDD.SIZE = 2\n")
    monkeypatch.setenv("MINICONDOR_CONFIG", str(tmp_path / "config"))
    htcondor.reload_config()
    param.update({"COLOUR": "red", "SCHEDD.COLOUR": "blue"})
    assert (param["SIZE"], param["COLOUR"]) == ("1", "red")
    htcondor.set_subsystem("schedd")
    assert (param["SIZE"], param["COLOUR"]) == ("2", "blue")


def test_the_debug_log_names_each_request(param, pool, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(debug_log, "file", None)
    with pytest.raises(htcondor.HTCondorException, match="TOOL_LOG"):
        htcondor.enable_log()
    monkeypatch.chdir(tmp_path)
    param["TOOL_LOG"] = "log"
    htcondor.enable_log()
    monkeypatch.chdir(pool.folder)
    htcondor.enable_debug()
    pool.schedd.query("Secret == 1")
    htcondor.disable_debug()
    pool.schedd.query()
    debug_log.file.close()
    first, _ = (tmp_path / "log").read_text().splitlines(keepends=True)
    assert first.endswith("sending QueryJobs to the schedd\n") and capsys.readouterr().err == first
