import contextlib
import random
from pathlib import Path

import pytest

from minicondor.classad import ClassAd
from minicondor.config import Config, ConfigError, PoolFolder, built_in_macros, load_config
from minicondor.config.detected import read_os_release
from minicondor.config.loader import config_from_text
from minicondor.config.reference import reference
from minicondor.config.settings import read_settings, save_settings
from minicondor.config.table import KNOBS, SECTIONS
from minicondor.config.templates import TEMPLATES
from minicondor.config.validation import check_knobs
from minicondor.tools.admin.config_val import main


@pytest.fixture
def pool(tmp_path):
    return PoolFolder(tmp_path / "pool")


@pytest.fixture
def load(pool, tmp_path):
    def read(content, **environ):
        file = tmp_path / "main.conf"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(pool, environ={"MINICONDOR_CONFIG": str(file), **environ})

    return read


def test_the_order_of_sources(load, pool, tmp_path):
    (tmp_path / "local").write_text("A = $(A) local")
    save_settings(pool, {"A": "$(A) settings"})
    config = load("A = main\nLOCAL_CONFIG_FILE = local", _CONDOR_A="$(A) environment")
    assert config.get("A") == "main local settings environment"


def test_settings_may_name_local_files(load, pool, tmp_path):
    (tmp_path / "one").write_text("A = $(A) one")
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "two").write_text("A = $(A) two")
    save_settings(pool, {"LOCAL_CONFIG_FILE": str(tmp_path / "one"), "A": "$(A) settings"})
    save_settings(pool, {"LOCAL_CONFIG_DIR": str(tmp_path / "more")})
    assert load("A = main").get("A") == "main two one settings"


def test_the_pool_remembers_its_main_file(pool, tmp_path):
    (tmp_path / "site").write_text("A = 1")
    save_settings(pool, {"MINICONDOR_CONFIG": str(tmp_path / "site")})
    assert load_config(pool, environ={}).get("A") == "1"


def test_folders_lie_in_the_pool_folder_whatever_its_name(tmp_path):
    pool = PoolFolder(tmp_path / "a $(pool) #1")
    assert load_config(pool, environ={}).path("SPOOL") == pool.path / "spool"


def test_settings_are_merged(pool):
    save_settings(pool, {"A": "1", "Lines": "one\n@end\ntwo", "LIST": "a"})
    save_settings(pool, {"a": "2", "LIST": "$(LIST) b"})
    assert read_settings(pool) == {"a": "2", "Lines": "one\n@end\ntwo", "LIST": "a b"}


def test_a_bad_setting_changes_nothing(pool):
    save_settings(pool, {"A": "1"})
    with pytest.raises(ConfigError, match="cannot name a knob"):
        save_settings(pool, {"A": "2", "B C": "3"})
    assert read_settings(pool) == {"A": "1"}


def test_settings_of_a_later_format_are_refused(pool):
    pool.path.mkdir()
    pool.settings.write_text("# minicondor settings, format 99\n")
    with pytest.raises(ConfigError, match="newer minicondor"):
        load_config(pool, environ={})


def test_typed_reads():
    config = config_from_text(
        "N = 4\nI = $(N) * 0.9\nR = 1 / 4.0\nB = $(N) > 3\nW = a, b c\nP = /p"
    )
    assert (config.integer("I"), config.real("R"), config.boolean("B")) == (3, 0.25, True)
    assert (config.words("W"), config.path("P")) == (["a", "b", "c"], Path("/p"))
    assert (config.text("NONE"), config.expression("NONE")) == ("", None)
    assert config.integer("NONE", default=0) == 0


def test_a_read_is_worked_out_once():
    config = config_from_text("N = 4\nI = $(N) * 2")
    assert config.integer("I") == 8
    config.macros.asked.clear()
    assert (config.integer("I"), config.text("I"), config.macros.asked) == (8, "4 * 2", set())


def test_a_read_follows_a_new_definition():
    config = config_from_text("N = 4\nI = $(N) * 2")
    assert config.integer("I") == 8
    config.macros.define("N", "5", config.definition("N").place)
    assert config.integer("I") == 10


def test_a_default_is_not_remembered():
    config = config_from_text("")
    assert [config.integer("NONE", default) for default in (1, 2)] == [1, 2]


@pytest.mark.parametrize("value", ["$RANDOM_INTEGER(1, 999)", "$INT(R)", "$(R)"])
def test_chance_is_drawn_for_each_read(value):
    config = config_from_text(f"R = random(999)\nA = {value}\nB = $(A)")
    assert len({config.integer("B") for _ in range(20)}) > 1


def test_the_knob_reference_is_fresh():
    page = Path(__file__).parents[2] / "docs" / "knobs.md"
    assert page.read_text() == reference(), "run the command at the top of docs/knobs.md"


def test_an_emptied_knob_has_its_default():
    assert config_from_text("DEFAULT_JOB_MAX_RETRIES =").integer("DEFAULT_JOB_MAX_RETRIES") == 2


def test_a_snapshot_means_the_same_elsewhere(load):
    config = load("A = $ENV(SITE) $(B)\nB = 1\nSHADOW.B = 2\nDEFAULT_JOB_MAX_RETRIES = 2", SITE="e")
    assert "DEFAULT_JOB_MAX_RETRIES" not in config.snapshot()
    assert Config.from_snapshot(config.snapshot(), "SHADOW").get("A") == "e 2"
    assert config.for_subsystem("SHADOW").get("A") == "e 2"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("DEFAULT_JOB_MAX_RETRIES = many", "set it to an integer"),
        ("SCHEDD.SUBMIT_ALLOW_GETENV = perhaps", "set it to true or false"),
        ("APPEND_RANK = (1 +", "not a ClassAd expression"),
        ("A = $(B)\nB = $(A)", "defined by each other"),
        ("UID_DOMAIN = \u201clab\u201d", "curly quotes"),
        ("MAX JOBS = 10", "no blanks"),
        ("A = $CHOICE(5, a, b)", "choices are 0 to 1"),
        ("use ROLE : Persnal", "did you mean Personal"),
        ("use POLICY : Preempt_If", "argument 1 of Preempt_If is missing"),
    ],
)
def test_mistakes_name_their_place(load, text, cause):
    with pytest.raises(ConfigError, match=rf"main\.conf, line \d: .*{cause}"):
        check_knobs(load(text))


def test_knobs_that_nothing_reads(load):
    config = load(
        "DEFAULT_JOB_MAX_RETRY = 1\nGRIDMANAGER_DEBUG = x\nSite = 1\nSUBMIT_ATTRS = Site\n"
        "N = 2\nDEFAULT_JOB_MAX_RETRIES = $INT(N)\nON = true\nif $(ON)\nendif",
        _CONDOR_SCRATCH_DIR="/of/a/job",
    )
    near_miss, lacking = check_knobs(config)
    assert "line 1" in near_miss
    assert near_miss.endswith("did you mean DEFAULT_JOB_MAX_RETRIES?")
    assert lacking.endswith(
        "GRIDMANAGER_DEBUG is set, but minicondor does not read it (HTCondor does)"
    )


def test_a_misspelt_knob_that_is_emptied_is_no_longer_reported(load):
    assert check_knobs(load("NUM_CPU = 4\nNUM_CPU =")) == []


def test_a_file_from_notepad_with_a_comment(load):
    config = load("DEFAULT_JOB_MAX_RETRIES = 7 # lucky\r\n".encode("utf-16"))
    assert config.integer("DEFAULT_JOB_MAX_RETRIES") == 7
    assert ["not portable" in warning for warning in check_knobs(config)] == [True, True]


@pytest.mark.parametrize(
    ("text", "name", "value", "warning"),
    [
        ("UID_DOMAIN = lab # ours", "UID_DOMAIN", "lab", "not portable"),
        ('UID_DOMAIN = "lab"', "UID_DOMAIN", "lab", "takes no quotes"),
        ('LOG = "/my logs"', "LOG", "/my logs", "takes no quotes"),
        ("APPEND_RANK @=end\n1 # one\n+ 2\n@end", "APPEND_RANK", "1\n+ 2", "not portable"),
        ("Mine = 4 # four", "Mine", "4 # four", "part of the value"),
    ],
)
def test_comments_and_quotes(load, text, name, value, warning):
    config = load(text)
    assert config.get(name) == value
    [given] = config.warnings
    assert warning in given


def test_a_blank_in_the_name_of_a_local_folder(load, tmp_path):
    (tmp_path / "my config").mkdir()
    (tmp_path / "my config" / "a").write_text("A = 1")
    assert load(f"LOCAL_CONFIG_DIR = {tmp_path}/my config").get("A") == "1"


def test_each_knob_has_one_row_and_a_default_of_its_kind():
    assert sum(map(len, SECTIONS.values())) == len(KNOBS)
    plain = [knob for knob in KNOBS.values() if knob.default and "<" not in knob.name]
    defaults = config_from_text("").snapshot() | {knob.name: knob.default for knob in plain}
    assert check_knobs(Config.from_snapshot(defaults)) == []


def test_roles_add_up():
    config = config_from_text("use ROLE : Submit\nuse role:execute")
    assert config.words("DAEMON_LIST") == ["MASTER", "SCHEDD", "STARTD"]


@pytest.mark.parametrize(("memory", "disk", "subcode"), [(1, 1, None), (9, 1, 102), (1, 9, 104)])
def test_policies_combine(memory, disk, subcode):
    config = config_from_text("use POLICY : Hold_If_Memory_Exceeded, Hold_If_Disk_Exceeded")
    slot, job = (
        ClassAd({"Memory": 5, "Disk": 5}),
        ClassAd({"MemoryUsage": memory, "DiskUsage": disk}),
    )
    assert config.expression("WANT_HOLD").eval(slot, job) is bool(subcode)
    assert config.expression("PREEMPT").eval(slot, job) is bool(subcode)
    assert config.expression("WANT_HOLD_SUBCODE").eval(slot, job) == subcode or not subcode


@pytest.mark.parametrize("name", TEMPLATES["POLICY"])
def test_each_policy_gives_an_expression(name):
    config = config_from_text(f"X = false\nuse POLICY : {name}(X, 1, why)")
    assert config.expression("PREEMPT").eval(ClassAd({"Activity": "Idle"})) is False


def test_verbose_says_where_a_value_came_from(pool, monkeypatch, capsys):
    save_settings(pool, {"DEFAULT_JOB_MAX_RETRIES": "$(N:5)"})
    monkeypatch.setenv("MINICONDOR_POOL", str(pool.path))
    assert main(["-verbose", "default_job_max_retries"]) == 0
    assert capsys.readouterr().out.splitlines()[:4] == [
        "DEFAULT_JOB_MAX_RETRIES = 5",
        f" # at: {pool.settings}, line 2",
        " # raw: DEFAULT_JOB_MAX_RETRIES = $(N:5)",
        " # default: 2",
    ]


def test_random_text_raises_only_our_own_error(load):
    openings = ["A = ", "B = ", "if ", "elif ", "endif", "use ", "use FEATURE : StaticSlots", ""]
    openings += [
        "LOCAL_CONFIG_DIR = absent",
        "APPEND_RANK = ",
        "DEFAULT_JOB_MAX_RETRIES = ",
        "A @=",
    ]
    pieces = [*'"\\(),:#!@ \u0663', "$(A)", "$(B:", "$(", "$INT(", "$Fq(", "$SUBSTR(", "A", "1"]
    pieces += ["1e999", "%d", "defined ", "version >= ", "$(1)", "ROLE", "$STRING(", "$REAL("]
    chance = random.Random(0)
    accepted = 0
    for _ in range(1000):
        lines = (
            chance.choice(openings) + "".join(chance.choices(pieces, k=chance.randrange(5)))
            for _ in range(2)
        )
        with contextlib.suppress(ConfigError):
            check_knobs(load("\n".join(lines)))
            accepted += 1
    assert 50 < accepted < 950


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("X = 2 * $(HOUR)", "2 * 3600"),
        ("MINUTE = 1\nX = $(StartIdleTime)", "15 * 1"),
        ("X = $(ActivityTimer) > $(MINUTE)", "(time() - EnteredCurrentActivity) > 60"),
        ("X = $(IsTool) $(IsSchedd)", "true false"),
        ("X = $(IP_ADDRESS) $(IP_ADDRESS_IS_V6)", "127.0.0.1 false"),
        ("NETWORK_INTERFACE = ::1\nX = $(IPV4_ADDRESS:none) $(IPV6_ADDRESS)", "none ::1"),
        ("MaxVacateTime = 7\nX = $(MachineMaxVacateTime)", "7"),
    ],
)
def test_htcondors_macros_are_built_in(text, expected):
    assert config_from_text(text).get("X") == expected


def test_every_built_in_macro_expands():
    config = config_from_text("NETWORK_INTERFACE = $(IP_ADDRESS)")
    empty = {name for name in built_in_macros.NAMES.values() if not config.get(name)}
    assert empty <= {"TILDE", "IPV6_ADDRESS", "RELEASE_DIR", "ETC"}


def test_a_distribution_has_the_name_that_htcondor_gives_it():
    system = read_os_release({"NAME": "Red Hat", "ID": "rhel", "VERSION_ID": "9.4"})
    assert (system.name_and_major, system.version) == ("RedHat9", 904)


@pytest.mark.parametrize("name", ["MAX_JOBS_SUBMITTED", "SCHEDD_DEBUG", "NEGOTIATOR_MIN_INTERVAL"])
def test_a_knob_that_htcondor_has_is_not_taken_for_a_misspelling(name):
    (warning,) = check_knobs(config_from_text(f"{name} = 1"))
    assert warning.endswith("does not read it (HTCondor does)")
