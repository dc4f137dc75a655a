"""Run it with `pytest`. Installing minicondor provides the `pool` fixture."""


def test_a_job_counts_words(pool):
    (pool.folder / "poem.txt").write_text("so much depends upon")
    job = pool.submit(executable="/usr/bin/wc", arguments="-w", input="poem.txt")
    assert pool.wait_for(job)["ExitCode"] == 0
    assert pool.stdout(job) == "4\n"
