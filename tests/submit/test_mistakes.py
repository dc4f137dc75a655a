"""A slip is read as its writer meant it, or refused with its cause. It is never misread."""

import pytest

from minicondor.macros.source import SourceError
from minicondor.model.arguments import job_arguments
from minicondor.model.environment import job_environment


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_files_saved_on_windows(desk, encoding):
    desk.write("items", "\r\nålpha\r\n\r\nbeta\r\n\r\n".encode(encoding))
    text = "executable = job.sh\r\narguments = $(x)\r\nqueue x from items\r\n"
    jobs = desk.submit_file(text.encode(encoding))
    assert [job_arguments(job) for job in jobs] == [["ålpha"], ["beta"]]
    assert len(desk.warnings) == 3
    assert all("not portable" in warning for warning in desk.warnings)


def test_a_name_that_is_not_utf8_keeps_its_bytes(desk):
    [job] = desk.submit_file(b"executable = job.sh\noutput = caf\xe9\nqueue")
    assert job["Out"].encode("utf-8", "surrogateescape") == b"caf\xe9"


@pytest.mark.parametrize(
    ("lines", "attribute", "value"),
    [
        ("request_memory = 256MB  # enough", "RequestMemory", 256),
        ("universe = local # here", "JobUniverse", 12),
        ('+Tag = "a # b" # comment', "Tag", "a # b"),
        ("output = out # comment", "Out", "out"),
        ("getenv = COLOUR # comment", "Environment", "COLOUR=red"),
        ('arguments = "a # b" # comment', "Arguments", "a # b"),
        ("if true # comment\npriority = 1\nendif", "JobPrio", 1),
        ("n = 5\nif $(n) > 3\npriority = 1\nendif", "JobPrio", 1),
        ("hold = yes", "JobStatus", 5),
        ("leave_in_queue = no", "LeaveJobInQueue", False),
        ("getenv = yes", "Environment", "PATH=/usr/bin:/bin COLOUR=red"),
        ("environment = A=1 B=2", "Environment", "A=1 B=2"),
        ('environment = A="1" B="x y"', "Environment", "A=1 'B=x y'"),
        ('output = "o o.txt"', "Out", "o o.txt"),
        ('executable = "job.sh"', "ExecutableSize", 1),
        ("request_memory = 2GiB", "RequestMemory", 2048),
        ("request_cpu = 4", "RequestCpus", 4),
        ("kill_sig = int", "KillSig", "SIGINT"),
        ("transfer_input_files = job.s*", "TransferInput", "job.sh,job.sub"),
    ],
)
def test_read_as_meant_with_one_warning(desk, lines, attribute, value):
    [job] = desk.submit(lines)
    assert job.eval(attribute) == value
    [warning] = desk.warnings
    assert warning.startswith("job.sub, line ")
    assert "not portable" in warning


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("request_memory = lots", "needs a number"),
        ("request_cpus = four", "needs a number"),
        ("request_cpus = -1", "not negative"),
        ('request_memory = "2GB"', "no quotes"),
        ("request_disk = 999999999999999T", "too large"),
        ("request_disk = 2 gigs", "KB, MB, GB or TB"),
        ("allowed_job_duration = 2h", "number of seconds"),
        ("when_to_transfer_output = ALWAYS", "ON_EXIT, ON_EXIT_OR_EVICT, ON_SUCCESS"),
        ("universe = vanila", "did you mean vanilla"),
        ("universe = parallel", "how many slots the job needs"),
        ("arguments = \u201ca b\u201d", "curly quotes"),
        ("+Project = \u201cx\u201d", "curly quote"),
        ("output = \u201co\u201d", "curly quotes"),
        ("+Project = my project", "double quotes"),
        ("+ProcId = 4", "cannot be given"),
        ('requirements = "Memory > 5"', "take away the quotes"),
        ("transfer_input_files = job.sh job.sub", "separate names with commas"),
        ("transfer_input_files = *.csv", "nothing in"),
        ("transfer_input_files = ~/data", "$ENV(HOME)"),
        ("transfer_output_remaps = a b", "remaps are written"),
        ("error = .", "is a folder"),
        ("executable = sh", "did you mean /"),
        ("executable = job.sh -v", "`arguments =`"),
        ("arguments = $CHOICE(2, a, b)", "choices are 0 to 1"),
        ("arguments = $(arguments_)$(a)\na = $(arguments)", "arguments -> a -> arguments"),
        ("if $(item)\nendif", "before Item has a value"),
        ("if $(Process) > 1\nendif", "neither true nor false"),
        ("request memory = 5", "no blanks"),
        ("qeue 5", "did you mean queue"),
    ],
)
def test_refused_with_place_and_cause(desk, lines, cause):
    with pytest.raises(SourceError) as refusal:
        desk.submit(lines, "queue in (true)")
    assert str(refusal.value).startswith("job.sub, line ")
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("", "no `queue` statement"),
        ("queue from false |", "failed with status 1"),
        ("queue from empty", "no items"),
        ("queue matching *.absent", "no items"),
        ("queue a, b from semicolons", "not by `;`"),
        ("queue in [1] (a b)", "a slice is written"),
        ("queue x in files (a b)", "only after `matching`"),
        ("queue x (a b)", "not a number of jobs"),
        ("queue 10000000000", "MAX_JOBS_PER_SUBMISSION"),
        ("if true\nqueue", "no `endif`"),
    ],
)
def test_refused_queue_statements(desk, statement, cause):
    desk.write("empty", "\n")
    desk.write("semicolons", "a;1\nb;2\n")
    with pytest.raises(SourceError, match=cause):
        desk.submit("", statement)


@pytest.mark.parametrize(
    ("lines", "advice"),
    [
        ("reqest_cpus = 4", "did you mean request_cpus?"),
        ("request_memroy = 4", "did you mean request_memory?"),
        ('requirements = FILESYSTEM_DOMAIN == "x"', "did you mean FileSystemDomain?"),
        ('requirements = Machine == "$(FILESYSTEM_DOMAIN)"', "the attribute FileSystemDomain?"),
        ("output = o.$(Proces)", "did you mean Process?"),
        ("arguments = $(COLOUR)", "did you mean $ENV(COLOUR)?"),
        ("n = 4 # cores\narguments = $(n)", "part of the value"),
        ("environment = A=1 # note", "part of the value"),
        ("arguments = -v # loud", "part of the value"),
        ('requirements = regex("a", Machine)', "no function is named regex; did you mean regexp?"),
        ("periodic_hold = tim() > 5", "did you mean time?"),
        ("requirements = Memroy > 5", "did you mean Memory?"),
        ("requirements = TARGET.OpSys == LINUX", 'write "LINUX"'),
        ("machine_count = 4", "machine_count has no effect"),
        ("require_gpus = Capability > 7", "no effect without request_gpus"),
    ],
)
def test_advice(desk, lines, advice):
    desk.submit(lines, "queue 3")
    [warning] = desk.warnings
    assert warning.startswith("job.sub, line 2: ")
    assert advice in warning


@pytest.mark.parametrize(
    ("statement", "items"),
    [
        ('queue from "my items"', ["a"]),
        ('queue matching "job.sh"', ["job.sh"]),
        ("queue in (\na # the first\nb\n)", ["a", "b"]),
    ],
)
def test_queue_statements_read_as_meant(desk, statement, items):
    desk.write("my items", "a")
    assert [job["Args"] for job in desk.submit("arguments = $(Item)", statement)] == items
    [warning] = desk.warnings
    assert "not portable" in warning


@pytest.mark.parametrize(
    ("rows", "doubt"),
    [
        ("City,Size\nBern,1", "'City,Size' looks like a heading"),
        ("Report\nBern,1\nOslo,2", "'Report' has fewer fields"),
        ("Report,\nBern,1\nOslo,2", "'Report,' has fewer fields"),
        ("Bern,1\nOslo,2\nTotal,3", "'Total,3' looks like a sum"),
        ("# Exported today\nBern,1", "'# Exported today' becomes a job"),
        ("sep=,\nBern,1", "'sep=,' becomes a job"),
        ("Bern,1 # small\nOslo,2", "keeps the text after #"),
        ("Bern,1\nNew York,2", "'New York,2' is split at blanks"),
        ("Bern,1,\nOslo,2,", "final comma in $(size)"),
        ('"Bern","1"', "keeps its quotes"),
    ],
)
def test_a_doubtful_row_is_pointed_out_and_queued(desk, rows, doubt):
    desk.write("rows", rows)
    assert len(desk.submit("", "queue city, size from rows")) == len(rows.splitlines())
    [warning] = desk.warnings
    assert doubt in warning


@pytest.mark.parametrize(
    ("rows", "statement"),
    [
        ("city,size\nBern,1", "queue city, size from [1:] rows"),
        ("a.dat -n 1,2\nb.dat -n 3,4", "queue file, options from rows"),
        ("a.dat, -n 1\nb.dat\nc.dat, #3", "queue file, options from rows"),
    ],
)
def test_ordinary_rows_draw_no_warning(desk, rows, statement):
    desk.write("rows", rows)
    assert desk.submit("", statement)
    assert desk.warnings == []


def test_a_line_after_the_last_queue_is_pointed_out(desk):
    desk.submit("priority = 1", "queue\npriority = 2")
    assert desk.warnings == [
        "job.sub, line 4: priority comes after the last `queue`, so it has no effect"
    ]


def test_what_workflow_tools_write_draws_no_warning(desk):
    [job] = desk.submit(
        'MY.Name = "w-$F(MY.JobId)"\nMY.JobId = "$(ClusterId).$(ProcId)"\nmachine_count = 1\n'
        "requirements =\n+project =\nRequestMemory = 1024.0\nrequest_disk = 2097152.000KB\n"
        "arguments = $(optional)\nenvironment = OPTS=-a b"
    )
    assert (job["Name"], job_environment(job)) == ("w-1.0", {"OPTS": "-a b"})
    assert desk.warnings == []


def test_the_caret_stands_under_the_mistake(desk):
    with pytest.raises(SourceError) as refusal:
        desk.submit('requirements = OpSys = "LINUX"')
    assert str(refusal.value).splitlines()[1:] == [
        '    requirements = OpSys = "LINUX"',
        "                         ^",
    ]


def test_an_error_shows_the_value_of_the_job_that_has_it(desk):
    with pytest.raises(SourceError) as refusal:
        desk.submit("priority = $(p)", "queue p in 1 2 high")
    assert "priority = high" in str(refusal.value)


def test_arguments_may_be_emptied_or_change_form_between_queues(desk):
    jobs = desk.submit('arguments = "a b"\nqueue\narguments = c\nqueue\narguments =')
    assert [job_arguments(job) for job in jobs] == [["a", "b"], ["c"], []]


def test_queue_zero_makes_no_job(desk):
    assert desk.submit("", "queue 0") == []


def test_queue_may_stand_in_a_conditional(desk):
    assert len(desk.submit("if false\nqueue in (\na\n)\nelse\nqueue 2 # two", "endif")) == 2


def test_file_checks_can_be_skipped(desk):
    [job] = desk.submit("skip_filechecks = true\ninput = later\noutput = later/o")
    assert job["In"] == "later"


def test_a_misspelt_executable_is_pointed_at(desk):
    with pytest.raises(SourceError, match=r"line 1: .*did you mean executable"):
        desk.submit_file(b"exectuable = job.sh\nqueue")


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("universe = 12\ndocker_image = debian", "local universe cannot run in a container"),
        ("universe = 9\ngrid_resource = slurm\nuse_oauth_services = box", "in the grid universe"),
    ],
)
def test_a_universe_given_by_number_has_the_same_limits(desk, lines, complaint):
    with pytest.raises(SourceError, match=complaint):
        desk.submit_file(f"executable = job.sh\n{lines}\nqueue".encode())


def test_a_file_that_is_to_be_encrypted_is_never_public(desk):
    desk.write("a.key", b"secret")
    text = b"executable = job.sh\nencrypt_input_files = *.key\npublic_input_files = a.key\nqueue"
    with pytest.raises(SourceError, match="move it to transfer_input_files"):
        desk.submit_file(text)
