import json
import shutil
import sysconfig


def test_env_and_shell_select_the_pool_under_htcondors_names(pool):
    assert not shutil.which("condor_submit", path=sysconfig.get_path("scripts"))
    minicondor = shutil.which("minicondor")
    bare = ["env", "-i", "PATH=/usr/bin:/bin", "SHELL=/bin/sh"]
    ask = "condor_status -af Cpus && command -v condor_submit_dag"
    answer = f"4\n{pool.directory}/bin/condor_submit_dag\n"

    evaluate = f'eval "$("$0" env --dir "$1")"; {ask}'
    assert pool.run(*bare, "sh", "-c", evaluate, minicondor, pool.directory).stdout == answer
    shell = [*bare, minicondor, "shell", "--dir", pool.directory]
    assert pool.run(*shell, input=ask).stdout == answer
    assert pool.run(*shell, "--", "sh", "-c", "exit 7", check=False).returncode == 7
    assert "cannot run 'nothing'" in pool.run(*shell, "nothing", check=False).stderr

    assert shutil.which("condor_q") == f"{pool.directory}/bin/condor_q"
    path = json.loads(pool.run("minicondor", "env", "--json").stdout)["PATH"].split(":")
    assert path.count(f"{pool.directory}/bin") == 1
    refused = pool.run("minicondor", "env", "--dir", "nowhere", check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
