"""Which repository a request names, among those that its author may see."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from django.contrib.auth.models import User
from django.utils.functional import cached_property

from agents.adapters.workspace.forge_hosts import forge_hosts, host_of, web_form
from agents.adapters.workspace.remotes import Remote, parse_remote
from agents.models import Repository
from agents.queries.access import repositories_for
from agents.queries.allow_list import AllowList, location_of
from agents.queries.allow_list_file import parse_location
from agents.queries.configuration import current_environment
from agents.queries.mentions import (
    EVERYDAY,
    USUAL_FOLDER,
    Mention,
    Use,
    is_repository_address,
    may_be_repository_address,
    mentions,
    without_page,
)
from agents.queries.remotes import remote_of
from agents.queries.targets import names_in
from agents.refusals import Ambiguous, Refusal
from agents.text.cleaning import headline, storable, without_url_credentials

SHORT_FORM = re.compile(r"\w[\w.-]*(?:/[\w.-]+)+/?", re.ASCII)


@dataclass(frozen=True)
class _Candidate:
    word: str
    repositories: list[Repository]  # Empty if it is none that we know.
    is_sure: bool


class Names:
    def __init__(self, user: User, allowed: AllowList, default: Repository | None) -> None:
        self.user, self.allowed = user, allowed
        self.repositories = list(repositories_for(user))
        self.default = default if default in self.repositories else None
        self.environment = current_environment()

    def named(self, reference: str) -> Repository | None:
        """The repository for a lone alias, URL, `owner/name` or path. Raises Ambiguous."""
        found = self._by_alias(reference) or self._by_address(reference)
        return self._only(found or self._by_path(reference))

    def in_text(self, text: str) -> Repository | str | None:
        """The repository that a text names, or the bare name if unknown. Raises Ambiguous."""
        words = list(mentions(text))
        for label in (mention.text for mention in words[:2] if mention.is_label):
            if found := self._by_alias(label) or self._by_address(label):
                return self._only(found)  # Whatever follows, since this answers our question.
            if self.allowed.is_open and "://" in label:
                return label
        candidates = [each for mention in words for each in self._read(mention)]
        sure = [each for each in candidates if each.is_sure]
        if meant := self._only([known for each in sure for known in each.repositories]):
            return meant
        if strangers := list(dict.fromkeys(each.word for each in sure)):
            if len(strangers) > 1 and self.allowed.is_open:
                raise Ambiguous(strangers)
            return strangers[0]
        if possible := [known for each in candidates for known in each.repositories]:
            return self._only([*possible, *filter(None, [self.default])])
        if not candidates:
            return None
        word = candidates[0].word
        if not self.default or self.allowed.error:
            return word
        if self.allowed.is_open and "/" in word:
            raise Ambiguous([word, self.default.name])
        raise Ambiguous([self.default.name], unknown=shown_name(word))

    def _read(self, mention: Mention) -> Iterator[_Candidate]:
        word, use = mention.text, mention.use
        if use == Use.CITED:
            return
        if use == Use.SOURCE:
            yield from self._read_source(mention)
        elif found := self._by_alias(word):
            is_plain_word = word.isalpha()
            if use >= Use.DECLARED or (use >= Use.TOWARDS and not is_plain_word):
                yield _Candidate(word, found, is_sure=True)
            elif use >= Use.ABOUT and (mention.ends_clause or not is_plain_word):
                is_sure = use == Use.PLACE and word.lower() not in self._folders
                yield _Candidate(word, found, is_sure)
            elif (not is_plain_word and mention.is_in_first_line) or not mention.is_in_english:
                yield _Candidate(word, found, is_sure=False)
        elif "/" not in word:
            if self._is_unknown_alias(mention):
                yield _Candidate(word, [], is_sure=False)
        elif word.startswith(("/", "~/", "file://")):
            is_one = word.startswith("file://") or word.rstrip("/").endswith(".git")
            if self.user.is_superuser:  # Nobody else may learn what is on the server's disk.
                is_one = is_one or os.path.exists(os.path.expanduser(f"{word}/.git"))
            with suppress(Refusal):  # No path at all.
                if use >= Use.ABOUT and ((found := self._by_path(word)) or is_one):
                    yield _Candidate(word, found, is_sure=True)
        elif found := self._by_address(word):
            is_folder = use < Use.DECLARED and word.partition("/")[0].lower() in self._folders
            yield _Candidate(word, found, is_sure=not is_folder and _is_prominent(mention))
        elif _is_prominent(mention):
            yield from self._read_unknown(mention)

    def _read_source(self, mention: Mention) -> Iterator[_Candidate]:
        """Interpret "from X". Only an issue of a known repository settles the choice."""
        word = mention.text
        if word.isalpha() and not (mention.ends_clause and word.lower() not in self._folders):
            return
        is_the_work = mention.is_an_issue and mention.is_in_first_line
        if found := self._by_alias(word) or self._by_address(word):
            yield _Candidate(word, found, is_sure=is_the_work)
        elif is_the_work and any(self._read_unknown(mention)):
            yield _Candidate(word, [], is_sure=False)

    def _read_unknown(self, mention: Mention) -> Iterator[_Candidate]:
        word, use = mention.text, mention.use
        first = word.partition("/")[0].lower()
        if remote := parse_remote(word):
            if use == Use.PASSING and ":" not in word and without_page(remote) == remote:
                return  # As a Go module is named.
            on_a_forge = any(remote.host == own.host for own in self._remotes.values())
            on_a_forge = on_a_forge or host_of(remote, self.environment) is not None
            if is_repository_address(remote, on_a_forge=on_a_forge) or self._imitates(remote):
                yield _Candidate(word, [], is_sure=True)
            elif (
                use >= Use.PLACE
                and may_be_repository_address(remote)
                and first not in self._folders
            ):
                yield _Candidate(word, [], is_sure=use >= Use.DECLARED)
        elif "://" in word and not word.split("/")[2].isascii():  # A host that only looks right.
            yield _Candidate(word, [], is_sure=True)
        elif SHORT_FORM.fullmatch(word) and not USUAL_FOLDER.fullmatch(first):
            is_file = re.search(r"\.(?!git$)\w+$|/$", word)
            if not is_file:
                yield from self._read_pair(mention)

    def _read_pair(self, mention: Mention) -> Iterator[_Candidate]:
        """Interpret an `owner/name`, which looks just like "parser/lexer" or "km/h"."""
        word, use = mention.text, mention.use
        first = word.partition("/")[0].lower()
        owners = {own.folded_path.partition("/")[0] for own in self._remotes.values()}
        is_marked = use == Use.DECLARED or mention.is_an_issue or word.endswith(".git")
        if is_marked or (first in owners and use >= Use.ABOUT):
            if first not in self._folders:
                yield _Candidate(word, [], is_sure=is_marked or use >= Use.TOWARDS)
        elif use >= Use.TOWARDS and mention.ends_clause and word.count("/") == 1:
            has_issue = use == Use.HAS_ISSUE
            if (has_issue or self.allowed.file) and not self._means_something_else(word):
                yield _Candidate(word, [], is_sure=has_issue)

    def _means_something_else(self, word: str) -> bool:
        """Whether a mention is an everyday word, or names files of the default repository."""
        parts = word.lower().split("/")
        if EVERYDAY.fullmatch(word.lower()) or parts[0] in self._folders:
            return True
        return self._file_names.issuperset(parts)

    def _imitates(self, remote: Remote) -> bool:
        """Whether an address has a known repository's path, but on another host."""
        return any(
            f"/{remote.folded_path}".endswith(f"/{own.folded_path}") and "/" in own.path
            for own in self._remotes.values()
        )

    def _is_unknown_alias(self, mention: Mention) -> bool:
        """Whether a mention looks like an alias, so that the default would be a guess."""
        word = mention.text.lower()
        if mention.use < Use.PLACE or not (self.allowed.file and re.fullmatch(r"\w[\w-]*", word)):
            return False
        is_likely = mention.is_called_repo or (mention.use == Use.HAS_ISSUE and mention.ends_clause)
        if "-" in word or "_" in word:
            aliases = [each.name.lower() for each in self.repositories]
            is_longer = any(word.startswith(f"{alias}-") for alias in aliases)
            is_near = is_longer or bool(get_close_matches(word, aliases, cutoff=0.83))
            is_unread = "-" in word and bool(self.allowed.error)
            is_likely = is_likely or is_near or is_unread or mention.use >= Use.DECLARED
        return is_likely and not self._means_something_else(word)

    def _by_alias(self, word: str) -> list[Repository]:
        return [each for each in self.repositories if each.name.casefold() == word.casefold()]

    def _by_path(self, word: str) -> list[Repository]:
        location = parse_location(word)
        if not isinstance(location, Path):
            return []
        return [each for each in self.repositories if location_of(each) == location]

    def _by_address(self, word: str) -> list[Repository]:
        found = []
        if remote := parse_remote(word):
            wanted = [web_form(each, self.environment) for each in (remote, without_page(remote))]
            found = [each for each, own in self._remotes.items() if any(map(own.matches, wanted))]
        if not found and SHORT_FORM.fullmatch(word):
            path = word.lower().rstrip("/").removesuffix(".git")
            found = [each for each, own in self._short_forms.items() if own == path]
        # A checkout of a repository gives way to the repository itself.
        usable = [each for each in found if self.allowed.admits(each)] or found
        by_url = [each for each in usable if each.url]
        cloned = {self._remotes.get(each) for each in by_url}
        return [each for each in usable if each.url or self._remotes.get(each) not in cloned]

    def _short_form(self, repository: Repository) -> str:
        if remote := self._remotes.get(repository):
            paths = (host.project_path(remote) for host in forge_hosts(self.environment))
            return (next(filter(None, paths), "") or remote.path).lower()
        if repository.url:  # A folder that serves as a server.
            return "/".join(repository.url.lower().removesuffix(".git").split("/")[-2:])
        return ""

    def _only(self, found: list[Repository]) -> Repository | None:
        if len(distinct := list(dict.fromkeys(found))) > 1:
            raise Ambiguous([each.name for each in distinct])
        return distinct[0] if distinct else None

    @cached_property
    def _remotes(self) -> dict[Repository, Remote]:
        remotes = {each: remote_of(each) for each in self.repositories}
        return {each: web_form(own, self.environment) for each, own in remotes.items() if own}

    @cached_property
    def _short_forms(self) -> dict[Repository, str]:
        return {each: self._short_form(each) for each in self.repositories}

    @cached_property
    def _folders(self) -> set[str]:
        return names_in(self.default, only_top_folders=True) if self.default else set()

    @cached_property
    def _file_names(self) -> set[str]:
        return names_in(self.default) if self.default else set()


def shown_name(word: str) -> str:
    return headline(without_url_credentials(storable(word)), 200)


def _is_prominent(mention: Mention) -> bool:
    return mention.is_in_first_line or mention.use >= Use.PLACE
