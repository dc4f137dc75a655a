"""CERTIFICATE_MAPFILE and KERBEROS_MAP_FILE: from the name that a method proved to an identity.

The files are read at each login, so a change counts at once. While one has a mistake, nobody is
mapped: the line that cannot be read may be the one that keeps somebody from a later line.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import regex

from minicondor.config import Config
from minicondor.logins.adapter import LoginFailed, Verified
from minicondor.macros.source import CURLY_QUOTES, SourceError, SourceLocation, read_file
from minicondor.security.identities import DAEMON_USER
from minicondor.wire.handshake import Method

_FIELD = r'"(?:\\.|[^"\\])*"|[^"\s]\S*'
_SLASHED = r"/(?P<regex>(?:\\.|[^/\\])+)/(?P<flags>i?)"
_RULE = re.compile(
    rf"(?P<method>\w+)\s+(?:{_SLASHED}|(?P<name>{_FIELD}))\s+(?P<identity>{_FIELD})(?:\s+#.*)?"
)
_INCLUDE = re.compile(rf"@include\s+({_FIELD})(?:\s+#.*)?")
_REALM = re.compile(r"([^\s=]+)\s*=\s*([^\s=]+)(?:\s+#.*)?")
_SPECIAL = re.compile(r"[][\\^$*+?(){}|]")
_ISSUER = re.compile(r"\^?(https://[\w.:/~%-]+)(?:,|\$?\Z)")
_IDENTITY = re.compile(r"[\w.+$-]+@[\w.:-]+", re.ASCII)


class Rule(NamedTuple):
    method: str
    pattern: str
    is_regex: bool
    ignores_case: bool
    identity: str
    place: SourceLocation

    @property
    def issuer(self) -> str | None:
        """The issuer that the pattern begins with, if it spells one out."""
        found = _ISSUER.match(re.sub(r"\\([:/.~%,-])", r"\1", self.pattern))
        return found[1] if found and self.method == Method.SCITOKENS else None

    def compiled(self) -> "regex.Pattern[str]":
        try:
            pattern = self.pattern if self.is_regex else rf"\A{regex.escape(self.pattern)}\Z"
            return regex.compile(pattern, regex.IGNORECASE if self.ignores_case else 0)
        except regex.error as error:
            raise SourceError(f"this is not a regular expression: {error}", self.place) from None

    def apply(self, name: str) -> str | None:
        # Another issuer could put this one's name in a subject.
        if self.issuer and not name.startswith(f"{self.issuer},"):
            return None
        if self.method == Method.SSL and name == self.pattern:  # a subject may hold ( + or \x
            return self.identity
        if not (match := self.compiled().search(name)):
            return None
        groups = dict(enumerate([match[0], *match.groups("")]))
        return re.sub(r"\\(\d)", lambda found: groups.get(int(found[1]), found[0]), self.identity)


def identity_of(config: Config, method: Method, client: Verified) -> str:
    """Root, the daemons and the hosts are only for a line that spells them out."""
    who, domain = repr(client.name[:300]), config.text("UID_DOMAIN")
    if not client.name.isprintable():
        raise LoginFailed(f"the name {who} has control characters")
    identity, is_spelled_out = client.default_identity, False
    for rule in read_rules(config):
        if rule.method == method and (mapped := rule.apply(client.name)) is not None:
            identity, is_spelled_out = mapped, "\\" not in rule.identity.partition("@")[0]
            break
    user, _, its_domain = identity.partition("@")
    fix = f"the pool's owner can add a line for it to CERTIFICATE_MAPFILE, under {method}"
    if not identity or its_domain == "unmapped":
        raise LoginFailed(f"{who} is not mapped to a user; {fix}")
    if "@" not in identity or its_domain.lower() == domain.lower():
        identity = f"{user}@{domain}"
    if not _IDENTITY.fullmatch(identity):
        raise LoginFailed(f"{who} is mapped to {identity[:300]!r}, which is not a user's name")
    if not is_spelled_out and (user in ("root", DAEMON_USER) or "+" in user):
        raise LoginFailed(f"{who} would be {identity}, which only a line that says so gives; {fix}")
    return identity


def trusted_issuers(config: Config) -> set[str]:
    named = (rule.issuer for rule in read_rules(config))
    return {*filter(None, named), *config.words("SCITOKENS_ISSUERS")}


def read_rules(config: Config) -> list[Rule]:
    if not config.text("CERTIFICATE_MAPFILE"):
        return []
    return list(_rules_in(config.path("CERTIFICATE_MAPFILE"), config, None))


def domains_of_realms(config: Config) -> dict[str, str] | None:
    if not config.text("KERBEROS_MAP_FILE"):
        return None
    domains = {}
    for place in _lines(config.path("KERBEROS_MAP_FILE"), None):
        if not (found := _REALM.fullmatch(place.text)):
            raise SourceError("write REALM = DOMAIN", place)
        domains[found[1]] = found[2]
    return domains


def _rules_in(path: Path, config: Config, included_at: SourceLocation | None) -> Iterator[Rule]:
    for place in _lines(path, included_at):
        if not (include := _INCLUDE.fullmatch(place.text)):
            yield _parse_rule(place, config.boolean("CERTIFICATE_MAPFILE_ASSUME_HASH_KEYS"))
        elif included_at:
            raise SourceError("an included file cannot include another; move this line", place)
        else:
            for file in _files_at(path.parent / _unquoted(include[1]), config, place):
                yield from _rules_in(file, config, place)


def _parse_rule(place: SourceLocation, only_slashes_are_regexes: bool) -> Rule:
    if any(word[0] in CURLY_QUOTES for word in place.text.split()[1:2]):
        raise SourceError('these are curly quotes; use straight ones (")', place)
    if not (found := _RULE.fullmatch(place.text)):
        raise SourceError('write METHOD NAME USER, with a name that has blanks in "quotes"', place)
    pattern = found["regex"] or _unquoted(found["name"])
    method, identity = found["method"].upper(), _unquoted(found["identity"])
    method = Method.SCITOKENS if method == "SCITOKEN" else method
    rule = Rule(method, pattern, bool(found["regex"]), bool(found["flags"]), identity, place)
    if only_slashes_are_regexes:
        return rule
    # HTCondor takes a plain name for a regex too, and so lets in any name that contains it.
    is_whole_issuer = pattern.removesuffix(",") == rule.issuer
    return rule._replace(is_regex=is_whole_issuer or bool(_SPECIAL.search(pattern)))


def _unquoted(field: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", field[1:-1]) if field.startswith('"') else field


def _files_at(path: Path, config: Config, place: SourceLocation) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    try:
        excluded = re.compile(config.text("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP", "(?!)"))
        return sorted(p for p in path.iterdir() if p.is_file() and not excluded.search(p.name))
    except (OSError, re.error) as error:
        raise SourceError(f"cannot list {path}: {error}", place) from None


def _lines(path: Path, named_at: SourceLocation | None) -> Iterator[SourceLocation]:
    try:
        text = read_file(str(path), Path(), warn=lambda _: None)
    except SourceError as error:
        raise SourceError(error.problem, named_at) from None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            yield SourceLocation(str(path), number, line)
