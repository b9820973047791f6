"""Secrets among a patch's added lines. Nothing here uses the network or repeats a value."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from agents.adapters.context.test_files import is_test_file
from agents.adapters.workspace.patches import FilePatch
from agents.text.masking import Secrets

KNOWN = "a secret of this server"

# Of detect-secrets' detectors, those that know a credential by its shape alone.
_DETECTORS = (
    *("AWSKeyDetector", "AzureStorageKeyDetector", "DiscordBotTokenDetector"),
    *("GitHubTokenDetector", "GitLabTokenDetector", "JwtTokenDetector", "MailchimpDetector"),
    *("NpmDetector", "OpenAIDetector", "PypiTokenDetector", "SendGridDetector", "SlackDetector"),
    *("SquareOAuthDetector", "StripeDetector"),
)
_SHAPES_IT_LACKS = {
    "Anthropic API Key": r"sk-ant-[\w-]{40,}",
    "OpenAI Token": r"sk-(?:proj|svcacct)-[\w-]{40,}",
    "GitHub Token": r"github_pat_\w{60,}",
    "Google API Key": r"AIza[\w-]{35}",
    "Telegram Bot Token": r"\d{8,10}:AA[\w-]{33}",
    "Hugging Face Token": r"hf_[A-Za-z0-9]{34}",
}
# Detectors are slow, so they see only these pieces of a file, each of a bounded length.
_CANDIDATE = re.compile(r"(?<![\w+/=:.-])[\w+/=:.-]{20,400}", re.ASCII)
_KEY_HEADER = re.compile(r"(?:BEGIN [A-Z0-9 ]{0,12}PRIVATE KEY|PuTTY-User-Key-File-2)[ A-Z-]{0,12}")
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{40}")
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,100}:([^\s/@]{1,200})@([\w.-]{1,100})")
_ASSIGNED = re.compile(
    r"""(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|credentials?)
    ["'\]]{0,2}(?::\ ?&?\w{1,10})?[ \t]{0,20}(?::=|=>|[:=])[ \t]{0,20}b?
    (?:["'`]([^\s"'`]{8,200})["'`]|([\w+/=!@%^*-]{8,200})[ \t\r]{0,20}$)
    |bearer\ ([\w+/=.-]{20,200})""",
    re.VERBOSE | re.MULTILINE,
)
_SECRET_KIND_OF_KEY = re.compile(r"(?:api|access|auth|secret|private|client|signing|master)[_-]?$")
_PLACEHOLDER = re.compile(
    r"example|sample|dummy|fake|test|mock|change|replace|placeholder|your|redacted|insecure|foo"
    r"|secret|passw|token|xxxx|\.\.\.|\*\*\*|12345|abcde|00000|[<>{}]|^[$%]|\$\(|://|^[./~]",
    re.IGNORECASE,
)
_OBVIOUS_PLACEHOLDER = re.compile(r"example|your|fake|dummy|123456789|(.)\1{7}", re.IGNORECASE)
_NO_REAL_HOST = re.compile(r"localhost|127\..*|(.*\.)?example\.\w+|.*\.(test|invalid|example)")
_WORDS = re.compile(r"[a-z]{4,}|[A-Z][a-z]{3,}|[A-Z]{4,}")


class LikelySecret(NamedTuple):
    path: str
    line: int
    kind: str


def likely_secrets(files: Sequence[FilePatch], known: Secrets) -> list[LikelySecret]:
    """A finding for each added line that holds a secret, with known secrets first."""
    found = []
    for file in files:
        added = [line for hunk in file.hunks for line in hunk.lines if line.sign == "+"]
        text = "\n".join(line.text for line in added)
        ends = list(accumulate(len(line.text) + 1 for line in added))
        places = [(start, KNOWN) for start, _ in known.spans(text)]
        places += [*_by_shape(text), *_by_name(text, in_tests=is_test_file(file.path))]
        kinds = {added[bisect_right(ends, at)].new or 0: kind for at, kind in reversed(places)}
        found += [LikelySecret(file.path, line, kinds[line]) for line in sorted(kinds)]
    return sorted(found, key=lambda secret: secret.kind != KNOWN)


def _by_shape(text: str) -> Iterator[tuple[int, str]]:
    for header in _KEY_HEADER.finditer(text):
        if _KEY_BODY.search(text, header.end(), header.end() + 300):  # Else it is only mentioned.
            yield header.start(), "Private Key"
    candidates = list(_CANDIDATE.finditer(text))
    joined = "\n".join(candidate[0] for candidate in candidates)
    ends = list(accumulate(len(candidate[0]) + 1 for candidate in candidates))
    for kind, pattern in _shapes() if candidates else ():
        for match in pattern.finditer(joined):
            if not _is_inside_data(match) and not _OBVIOUS_PLACEHOLDER.search(match[0]):
                yield candidates[bisect_right(ends, match.end() - 2)].start(), kind


def _is_inside_data(match: re.Match[str]) -> bool:
    """Whether a match lies in a long run of base64, which holds any short prefix by chance."""
    start = match.start()
    return start > 0 and match.string[start - 1 : start + 1].isalnum()


@cache
def _shapes() -> list[tuple[str, re.Pattern[str]]]:
    # Imported late, since it takes a sixth of a second. Its scanner is not used: that has global
    # settings, calls the makers' servers, and obeys a comment that an agent could write.
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors: dict[str, Any] = get_mapping_from_secret_type_to_class()
    return [
        *(
            (kind, pattern)
            for kind, detector in detectors.items()
            if detector.__name__ in _DETECTORS
            for pattern in detector.denylist
        ),
        *((kind, re.compile(pattern)) for kind, pattern in _SHAPES_IT_LACKS.items()),
    ]


def _by_name(text: str, *, in_tests: bool) -> Iterator[tuple[int, str]]:
    for url in _URL_PASSWORD.finditer(text):
        if _looks_real(url[1], in_tests) and not _NO_REAL_HOST.fullmatch(url[2]):
            yield url.start(), "password in a URL"
    # Several times faster than a search that ignores case, and bytes keep their places.
    lowered = text.encode("ascii", "replace").lower().decode()
    for match in _ASSIGNED.finditer(lowered):
        start = match.start()
        if match[0].startswith("key") and not _SECRET_KIND_OF_KEY.search(
            lowered, max(0, start - 10), start
        ):
            continue
        if _looks_real(text[slice(*match.span(match.lastindex or 0))], in_tests):
            yield start, "password or key"


def _looks_real(value: str, in_tests: bool) -> bool:
    """Whether a password seems real. In tests, full of invented ones, it must look random."""
    if _PLACEHOLDER.search(value) or not (re.search(r"\d", value) and re.search("[A-Za-z]", value)):
        return False
    is_wordy = sum(map(len, _WORDS.findall(value))) > 0.6 * len(value)
    if len(value) >= 20 and not is_wordy:
        return _bits_per_character(value) > 3
    is_name = re.fullmatch(r"[A-Za-z]+\d*([_.:/-]+[A-Za-z\d]+)+", value)
    return not in_tests and len(value) >= 8 and not is_name and _bits_per_character(value) > 2.5


def _bits_per_character(value: str) -> float:
    shares = [count / len(value) for count in Counter(value).values()]
    return -sum(share * math.log2(share) for share in shares)
