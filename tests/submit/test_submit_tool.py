import pytest

from minicondor.tools.jobs.submit import main


@pytest.fixture
def dry_run(desk, monkeypatch, capsys):
    monkeypatch.chdir(desk.folder)
    monkeypatch.setenv("MINICONDOR_POOL", str(desk.folder / "pool"))
    monkeypatch.delenv("MINICONDOR_CONFIG", raising=False)
    desk.write("two.sub", "executable = job.sh\nqueue 3\nexecutable = /bin/sh\nqueue")

    def run(*argv):
        return main(["-dry-run", "ads", *argv]), *capsys.readouterr()

    return run


def test_report(dry_run):
    report = "Dry-Run job(s)....\n3 job(s) dry-run to cluster 1.\n1 job(s) dry-run to cluster 2.\n"
    assert dry_run("two.sub") == (0, report, "")
    assert dry_run("--terse", "two.sub") == (0, "1.0 - 1.2\n2.0 - 2.0\n", "")
    assert dry_run("-verbose", "two.sub")[1].count("JobStatus = 1") == 4


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["-maxjobs", "3", "two.sub"], "makes 4 jobs"),
        (["-single-cluster", "two.sub"], "change of executable"),
        (["two.sub", "two.sub"], "one submit file"),
        (["-a", "priority = high", "two.sub"], "-append: priority must be"),
        (["absent.sub"], "cannot read absent.sub"),
    ],
)
def test_a_refusal_writes_no_ads(dry_run, desk, argv, cause):
    status, out, err = dry_run(*argv)
    assert (status, out) == (1, "")
    assert cause in err
    assert not (desk.folder / "ads").exists()


def test_a_job_with_no_file(dry_run, desk):
    assert dry_run("executable=job.sh", "input=later", "-disable", "-queue", "2")[0] == 0
    assert 'In = "later"' in (desk.folder / "ads").read_text()
