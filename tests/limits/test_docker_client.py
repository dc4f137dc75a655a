"""What Docker or Podman is asked, as seen by a stand-in that acts like Podman 3."""

from minicondor.testing import Pool

ENGINE = """#!/bin/sh
echo "$@" >>{folder}/asked
for word; do case $word in --env-file=*) cat "${{word#*=}}" >{folder}/env;; esac; done
case "$*" in
    --version) echo podman version 3.4.4;;
    create*) echo abc123;;
    inspect*) echo '{{}}';;
    rm*' -t'*) exit 125;;
    rm*) touch {folder}/removed;;
esac
"""


def test_the_environment_is_on_no_command_line_and_the_container_is_removed(tmp_path):
    (engine := tmp_path / "engine").write_text(ENGINE.format(folder=tmp_path))
    engine.chmod(0o755)
    with Pool(DOCKER=engine, SINGULARITY="") as pool:
        pool.wait_for(pool.submit(docker_image="image", environment="TOKEN=hunter2"))
        assert not list(pool.directory.glob("spool/container.*"))
    asked = (tmp_path / "asked").read_text()
    assert "hunter2" not in asked
    assert "TOKEN=hunter2\n" in (tmp_path / "env").read_text()
    assert (tmp_path / "removed").exists()
    (creation,) = (line.split() for line in asked.splitlines() if line.startswith("create"))
    assert {"--security-opt=label=disable", "--stop-timeout=0"} <= set(creation)
