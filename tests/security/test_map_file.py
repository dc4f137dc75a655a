"""Map files, and the knobs that choose login methods. The logins are in tests/services."""

import subprocess
import sys

import pytest

from minicondor.config.loader import config_from_text
from minicondor.errors import MinicondorError
from minicondor.logins.adapter import Verified
from minicondor.logins.map_file import domains_of_realms, identity_of, trusted_issuers
from minicondor.tools.lifecycle.startup import check_config
from minicondor.wire.methods import client_methods, server_methods

MAP = r"""
# People
SSL "/O=Lab/CN=Ada Lovelace" ada   # her laptop
ssl /^\/O=Lab\/CN=(\w+)$/i \1@LAB.TEST
SSL "^/O=Guests/CN=(.*)" \1
SSL /O=Lab/OU=Hosts/CN=cm condor@lab.test
SSL (.*) ssl@unmapped
KERBEROS ([^/]*)/batch@(.*) \1@\2
SCITOKENS /^https\:\/\/osg\.test\/connect,/ osg
SCITOKENS https://iam.test/,1234 bob
SCITOKENS https://all.test all
SCITOKENS /^https:\/\/.*\.wild\.test,/ wild
"""


@pytest.fixture
def config_with(tmp_path):
    def make(lines, knobs="", encoding="utf-8"):
        (tmp_path / "map").write_text(lines, encoding)
        return config_from_text(
            f"UID_DOMAIN = lab.test\nCERTIFICATE_MAPFILE = {tmp_path / 'map'}\n{knobs}"
        )

    return make


def mapped(config, method, name, default=""):
    try:
        return identity_of(config, method, Verified(name, None, default_identity=default))
    except MinicondorError as error:
        return str(error)


@pytest.mark.parametrize("hash_keys", ["true", "false"])
@pytest.mark.parametrize(
    ("method", "name", "result"),
    [
        ("SSL", "/O=Lab/CN=Ada Lovelace", "ada@lab.test"),
        ("SSL", "/o=lab/CN=cy", "cy@lab.test"),
        ("SSL", "/O=Lab/OU=Hosts/CN=cm", "condor@lab.test"),
        ("SSL", "/O=Lab/OU=Hosts/CN=cm2", "is not mapped"),
        ("SSL", "/O=Lab/CN=root", "only a line that says so"),
        ("SSL", "/O=Lab/CN=cy\n", "control characters"),
        ("MUNGE", "/O=Lab/CN=Ada Lovelace", "is not mapped"),
        ("SCITOKENS", "https://osg.test/connect,anybody", "osg@lab.test"),
        ("SCITOKENS", "https://iam.test/,1234", "bob@lab.test"),
        ("SCITOKENS", "https://iam.test/,12345", "is not mapped"),
        ("SCITOKENS", "https://iam.test/,https://all.test,x", "is not mapped"),
    ],
)
def test_names_are_mapped(config_with, hash_keys, method, name, result):
    config = config_with(MAP, f"CERTIFICATE_MAPFILE_ASSUME_HASH_KEYS = {hash_keys}")
    assert result in mapped(config, method, name)


def test_a_name_is_a_regex_without_slashes_unless_keys_are_hashed(config_with):
    config = config_with(MAP)
    assert mapped(config, "KERBEROS", "di/batch@LAB.TEST") == "di@lab.test"
    assert mapped(config, "SCITOKENS", "https://all.test,x") == "all@lab.test"
    assert "only a line" in mapped(config, "SSL", "/O=Guests/CN=execute+node1")
    assert "not a user's name" in mapped(config, "SSL", "/O=Guests/CN=a@b@lab.test")
    config = config_with(MAP, "CERTIFICATE_MAPFILE_ASSUME_HASH_KEYS = true")
    assert "not mapped" in mapped(config, "KERBEROS", "di/batch@LAB.TEST")
    assert "not mapped" in mapped(config, "SCITOKENS", "https://all.test,x")


def test_a_methods_own_mapping_never_gives_root(config_with):
    assert mapped(config_with(""), "MUNGE", "ada", "ada") == "ada@lab.test"
    assert "only a line" in mapped(config_with(""), "MUNGE", "root", "root")


def test_only_issuers_that_are_spelled_out_are_trusted(config_with):
    assert trusted_issuers(config_with(MAP, "SCITOKENS_ISSUERS = https://a.wild.test")) == {
        "https://osg.test/connect",
        "https://iam.test/",
        "https://all.test",
        "https://a.wild.test",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_includes_in_a_file_from_windows(config_with, tmp_path, encoding):
    (tmp_path / "map.d").mkdir()
    for name, user in [("20-late", "late"), ("10-early", "early"), ("05-backup~", "backup")]:
        (tmp_path / "map.d" / name).write_text(f"MUNGE\tx\t{user}")
    config = config_with("@include map.d\r\nMUNGE /.+/ last\r\nMUNGE y y\r\n", "", encoding)
    assert [mapped(config, "MUNGE", name) for name in "xy"] == ["early@lab.test", "last@lab.test"]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("SSL /CN=Ada Lovelace ada", 'in "quotes"'),
        ("SSL \u201c/CN=Ada\u201d ada", "curly quotes"),
        ("SSL (ada ada", "not a regular expression"),
        ("@include missing", "cannot read"),
        ("@include map", "cannot include another"),
    ],
)
def test_a_mistake_is_named_at_the_start_and_maps_nobody(config_with, line, problem):
    config = config_with(f"\n{line}\nSSL x x", "SEC_DEFAULT_AUTHENTICATION_METHODS = SSL")
    (warning,) = check_config(config)
    for text in (warning, mapped(config, "SSL", "x")):
        assert "map, line 2: " in text and problem in text


def test_realms(tmp_path):
    (tmp_path / "realms").write_text("# ours\nCS.TEST   = cs.test\nEE.TEST=ee.test\n")
    config = config_from_text(f"KERBEROS_MAP_FILE = {tmp_path / 'realms'}")
    assert domains_of_realms(config) == {"CS.TEST": "cs.test", "EE.TEST": "ee.test"}


def test_unknown_methods_and_a_missing_library_are_warned_of(monkeypatch):
    monkeypatch.setitem(sys.modules, "gssapi", None)
    typo, missing = check_config(
        config_from_text("SEC_DEFAULT_AUTHENTICATION_METHODS = FS, kerberos, MUNJE")
    )
    assert "did you mean MUNGE?" in typo
    assert "nobody can log in by KERBEROS" in missing and "install 'gssapi" in missing


def test_what_is_always_on_may_be_required_and_cannot_be_turned_off():
    usual = "SEC_DEFAULT_AUTHENTICATION SEC_DEFAULT_ENCRYPTION SCHEDD.SEC_WRITE_INTEGRITY"
    text = "".join(f"{knob} = REQUIRED\n" for knob in usual.split())
    assert check_config(config_from_text(f"{text}SEC_READ_ENCRYPTION = optional")) == []
    (warning,) = check_config(config_from_text("SEC_CLIENT_ENCRYPTION = NEVER"))
    assert "encryption is always on" in warning


def test_which_methods_each_end_uses():
    def methods(**lists):
        lines = (f"SEC_{name}_AUTHENTICATION_METHODS = {text}" for name, text in lists.items())
        return config_from_text("\n".join(lines))

    assert server_methods(methods()) == {}
    assert server_methods(methods(WRITE="KERBEROS")) == {"KERBEROS": ["READ", "WRITE"]}
    offered = server_methods(methods(DEFAULT="KERBEROS, MUNGE", READ="SSL KERBEROS"))
    assert offered["SSL"] == ["READ"] and "READ" not in offered["MUNGE"]
    assert client_methods(methods(), {}) == ["IDTOKENS"]
    assert client_methods(methods(), offered) == ["IDTOKENS", "KERBEROS", "SSL"]
    assert client_methods(methods(DEFAULT="FS"), offered) == ["IDTOKENS"]
    assert client_methods(methods(DEFAULT="SSL MUNGE"), offered) == ["MUNGE", "IDTOKENS", "SSL"]
    assert client_methods(methods(DEFAULT="SSL", CLIENT="MUNGE"), offered) == ["MUNGE"]


@pytest.mark.slow
def test_a_pool_that_lists_no_method_loads_none():
    code = (
        "import minicondor.daemons.programs, minicondor.htcondor.remote, sys; print(*sys.modules)"
    )
    assert "minicondor.logins" not in subprocess.check_output(
        [sys.executable, "-c", code], text=True
    )
