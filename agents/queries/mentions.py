"""Finding the words of a request that may name a repository, and how they are used there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from agents.adapters.workspace.remotes import Remote
from agents.flow.routing import plain_intent

# Whoever names a repository does so before the logs and listings that they paste.
_LONGEST_SEARCH = 4000
_KIND = r"(?:repo|repository|project)"
_PASTED = re.compile(r"```.*?(?:```|\Z)|^(?:>| {4}|\t)[^\n]*", re.DOTALL | re.MULTILINE)
_UNSPACED = r"\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af\uff00-\uffef"  # Thai and East Asian.
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\s\"'`<>(),;*\u2018\u2019\u201c\u201d{_UNSPACED}]+")
_NOT_ENGLISH = re.compile(r"[^\W\x00-\x7f]")
_QUOTES = re.compile(r"[\"'`<>*(\[\u2018\u2019\u201c\u201d]")
_CITES = re.compile(
    r"\b(?:like|as|per|uses|via|by|than|unlike|cf\.?|e\.g\.|follow(?:ing)?|work ?around(?: for)?"
    r"|mention|import(?:s? of)?|install|vendor|add|remove|(?:calls?|requests?) to"
    r"|(?:docs|documentation|example|reference|context):"
    r"|(?:as|like|done|documented|shown|used|defined|did|does|(?:we|they) do) (?:it )?(?:in|on|at)"
    r"|depend\w* on|based on"
    r"|(?:similar|according|compared|related|links?|refer\w*|points?|switch|migrate|upgrade) to"
    r"|(?:support|badge|link|client) for|(?:docs|documentation|example|guide) (?:at|on))"
    rf"(?: the)?(?: {_KIND}| issue)?:? $"
)
_DRAWS_ON = re.compile(
    r"\b(?:see|from|using|use|with"
    r"|(?:described|explained|discussed|reported|seen|found|specified) (?:in|on|at))"
    rf"(?: the)?(?: {_KIND}| issue)?:? $"
)
_TAKES_OUT = re.compile(r"\b(?:remove|delete|drop|strip)\b[^.]* from (?:the )?$")
_IN = re.compile(rf"(?:\b(?:in|inside|within)(?: the {_KIND})?|\b{_KIND}):? $")
_IN_REPO = re.compile(r"(?:\bin repo(?:sitory)?|\brepo(?:sitory)?:) $")
_ALSO_IN = re.compile(r"\bin \S+ (?:and|or) $")
_TOWARDS = re.compile(r"\b(?:to|into) $")
_ABOUT = re.compile(r"\b(?:on|for|of|at) $")
_ANY_PREPOSITION = re.compile(r"(?:^|\b(?:in|to|into|on|for|of|from|does|is) )(?:the |our )?$")
_CALLED_ONE = re.compile(rf" {_KIND}\b")
_CLAUSE_ENDS = re.compile(
    r"\s*(?:$|\n|[.,;:!?)]|(?:and|or|so|but|then|that|which|where|when|because|by|to|with|for"
    r"|please|now|add|fix|implement|rename|remove|update|make|do|does|is|are|works?|repo|repository)\b)"
)
_NUMBER = re.compile(r"(?<=[\w/])(?<!issue)(?<!bug)(?<!\b[pm]r)[#!]\d+$", re.IGNORECASE)
_AFTER_ISSUE = re.compile(r"(?:#|\bissue )\d+ (?:in|on|of|from) $")
_PAGE = re.compile(
    r"/-(?:/.*)?$|/(?:issues|pull|pulls|merge_requests|commit|blob|tree|actions/runs)/.+$"
)
_ISSUE = re.compile(r"/(?:issues|work_items|pull|merge_requests)/\d+(?:/|$)")
_FORGE_NAME = re.compile(r"git|bitbucket|codeberg|forge")
_DOCUMENTATION = re.compile(r"^(?:docs?|api|raw|gist|wiki|blog|help|developers?)\.|\.io$")
USUAL_FOLDER = re.compile(
    r"src|libs?|apps?|tests?|spec|docs?|bin|cmd|pkg|internal|packages|scripts|tools|utils|config"
    r"|static|templates|public|assets|components|examples|api|web|server|client|core|frontend"
    r"|backend|origin|feature|read|input|ci|i"
)
# What follows "in" every day, alone or before a slash, and is no repository or owner.
EVERYDAY = re.compile(
    r"(?:production|prod|staging|main|master|develop|windows|linux|macos|ios|android|mobile"
    r"|safari|chrome|firefox|this|that|the|our|my|your|same|whole|entire|current|git|local|each"
    r"|every|any|an?|new|async|application|text|image|audio|video|multipart"
    r"|africa|america|asia|australia|europe|pacific)(?:/.*)?|\w{1,2}/\w{1,2}"
)


class Use(IntEnum):
    CITED = 0  # "like X", "as done in X"
    SOURCE = 1  # "from X", "reported in X": it may be where the work is, or not.
    PASSING = 2
    ABOUT = 3  # "for X", "on X"
    TOWARDS = 4  # "to X"
    PLACE = 5  # "in X", "X: …", "remove it from X"
    DECLARED = 6  # "in the X repository"
    HAS_ISSUE = 7  # "X#42", "issue #42 in X"


@dataclass(frozen=True)
class Mention:
    text: str
    use: Use
    ends_clause: bool  # "in api" does, "in api calls" does not.
    is_in_first_line: bool
    is_label: bool  # "X: …" or "In X: …"
    is_an_issue: bool  # "X#42", or an issue's URL.
    is_called_repo: bool  # "the X repo" or "repo: X". "The X repository" may be a class.
    is_in_english: bool  # If not, `use` says nothing.


def mentions(text: str) -> Iterator[Mention]:
    text = _PASTED.sub("\n", text.strip()[:_LONGEST_SEARCH]).replace("](", "] (")
    text = text.replace(" repo=", " repo: ")
    for match in _WORD.finditer(text):
        if not (written := match[0].lstrip("[").rstrip(".:!?]")):
            continue
        start = match.start() + match[0].index(written)
        before = _plain(text[max(0, start - 60) : start])
        after = _plain(text[start + len(written) :][:30], keep_lines=True)
        word, numbered = _NUMBER.subn("", written)
        is_commits_kind = not before and plain_intent(f"{word}: it")  # As "docs:" is.
        is_label = before in ("", "in ") and after.startswith((":", "]")) and not is_commits_kind
        takes_out, follows_issue = _TAKES_OUT.search(before), _AFTER_ISSUE.search(before)
        signs = {
            Use.CITED: _CITES.search(before),
            Use.SOURCE: _DRAWS_ON.search(before) and not (takes_out or follows_issue),
            Use.HAS_ISSUE: numbered or follows_issue,
            Use.DECLARED: _CALLED_ONE.match(after) and _ANY_PREPOSITION.search(before),
            Use.PLACE: is_label or takes_out or _IN.search(before) or _ALSO_IN.search(before),
            Use.TOWARDS: _TOWARDS.search(before),
            Use.ABOUT: _ABOUT.search(before),
        }
        use = next((use for use, is_shown in signs.items() if is_shown), Use.PASSING)
        ends_clause = is_label or bool(_CLAUSE_ENDS.match(after))
        yield Mention(
            word,
            use,
            ends_clause,
            is_in_first_line="\n" not in text[:start],
            is_label=is_label,
            is_in_english=not _NOT_ENGLISH.search(before + after),
            is_an_issue=bool(numbered or _ISSUE.search(word)),
            is_called_repo=bool(
                re.match(r" repo\b", after) or (ends_clause and _IN_REPO.search(before))
            ),
        )


def without_page(remote: Remote) -> Remote:
    """The repository that an issue, a pull request or a file belongs to."""
    owner, slash, rest = remote.path.partition("/")
    path = owner + slash + _PAGE.sub("", rest)
    if path == remote.path or remote.scheme == "ssh":
        return remote
    return Remote(remote.host, path, remote.scheme, f"{remote.scheme}://{remote.host}/{path}")


def is_repository_address(remote: Remote, *, on_a_forge: bool) -> bool:
    """Whether an address that we do not know is that of a repository or of one of its issues."""
    if remote.url.lower().endswith(".git") or (remote.scheme == "ssh" and "@" in remote.url):
        return True
    if remote.scheme == "ssh" or "/" not in remote.path or "sentry" in remote.hostname:
        return False
    if _ISSUE.search(remote.path):
        return without_page(remote).path.count("/") >= 1
    if without_page(remote) != remote:
        return False
    if "github" in remote.hostname and remote.path.count("/") > 1:
        return False
    named_so = _FORGE_NAME.search(remote.hostname) and not _DOCUMENTATION.search(remote.hostname)
    return on_a_forge or bool(named_so)


def may_be_repository_address(remote: Remote) -> bool:
    """Whether an address has the shape of a repository's, though its host gives no hint."""
    is_shaped = re.fullmatch(r"[a-zA-Z][\w-]*/[a-zA-Z][\w-]*", remote.path)
    is_a_page = USUAL_FOLDER.fullmatch(remote.folded_path.partition("/")[0])
    return bool(is_shaped) and not (is_a_page or _DOCUMENTATION.search(remote.hostname))


def _plain(text: str, *, keep_lines: bool = False) -> str:
    return re.sub(r"[ \t]+" if keep_lines else r"\s+", " ", _QUOTES.sub("", text.lower()))
