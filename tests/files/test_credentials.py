"""Stored credentials, as far as no other service is needed. tests/services has the rest."""

import json

import pytest

from minicondor.daemons.credmon.store import CredentialStore, StoredCredential
from minicondor.errors import MinicondorError
from minicondor.htcondor import JobStatus
from minicondor.model.oauth import CredentialName, Permissions
from minicondor.tools.tokens import store_cred

EXPIRED_JWT = "eyJhbGciOiJub25lIn0.eyJleHAiOjF9."


@pytest.fixture
def tool(site, monkeypatch, capsys):
    """Gives what mc_store_cred prints."""
    monkeypatch.setenv("MINICONDOR_POOL", str(site.directory))

    def run(line, content=b""):
        (site.folder / "secret").write_bytes(content)
        store_cred.main(line.replace("FILE", str(site.folder / "secret")).split())
        return "".join(capsys.readouterr())

    return run


def test_a_job_gets_what_is_stored_when_it_starts(site, tool):
    with pytest.raises(MinicondorError, match="`mc_store_cred add-oauth -s lab -H ro -i FILE`"):
        site.job("true", use_oauth_services="lab", lab_oauth_permissions_ro="")
    both = b'{"access_token": "short", "refresh_token": "long"}'
    assert tool("add-oauth -P -s lab -i FILE", both) == "Stored the credential lab.\n"
    assert tool("query-oauth") == "lab: given to jobs as it is\n"
    job = site.job('cat "$_CONDOR_CREDS"/*', use_oauth_services="lab", hold=True)
    assert tool("delete-oauth -s lab") == "Deleted the credential lab.\n"
    site.release(job)
    assert site.wait_for(job, JobStatus.HELD)["HoldReasonCode"] == 4
    tool("add-oauth -P -s lab -i FILE", both)
    site.release(job)
    site.wait_for(job)
    assert json.loads(site.stdout(job)) == {"access_token": "short", "token_type": "Bearer"}


@pytest.mark.parametrize(
    ("flags", "content", "message"),
    [
        ("-s ../x", b"t", "cannot name a service"),
        ("-s x", b" \n", "holds no token"),
        ("-s x", b"t", "the pool has no X_TOKEN_URL or X_CLIENT_ID"),
        ("-s x", b'{"refresh_token": "t"', "is not a token service's JSON"),
        ("-s x -P", b'Paste this --->\n{"refresh_token": "t"}', "keep only the part from { to }"),
        ("-s x -P", b'{"refresh_token": "t"}', "holds no access token"),
        ("-s x -P", "t".encode("utf-16"), "not text in UTF-8"),
        ("-s x -P", EXPIRED_JWT.encode(), "has expired"),
        ("-s x -P", b"t" * 20_000, "from 1 to 16384 bytes"),
        ("-s x -p secret", b"t", "does not offer"),
    ],
    ids=range(10),
)
def test_mistakes(tool, flags, content, message):
    assert message in tool(f"add-oauth -i FILE {flags}", content)
    assert tool("query-oauth -s x") == "you have no credential x\n"


def test_a_token_in_a_file(site):
    (site.folder / "token").write_text("abc")
    site.wait_for(job := site.job('cat "$BEARER_TOKEN_FILE"', scitokens_file="token"))
    assert site.stdout(job) == "abc"
    with pytest.raises(MinicondorError, match="does not exist"):
        site.job("true", scitokens_file="missing")


def test_the_stored_format(tmp_path):
    (path := tmp_path / "lab_ro.json").write_text(
        '{"name":["lab","ro"],"permissions":[["read:/"],"aud"],"access_token":"a",'
        '"refresh_token":"r","expires":2.0,"refresh_at":1.0,"is_revoked":true}'
    )
    name, permissions = CredentialName("lab", "ro"), Permissions(("read:/",), "aud")
    expected = StoredCredential(name, permissions, "a", "r", 2, 1, is_revoked=True)
    assert CredentialStore(tmp_path).read(path) == expected
