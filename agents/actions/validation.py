from agents.known_secrets import without_secrets
from agents.refusals import Refusal
from agents.text.decoding import without_mark

LONGEST_TEXT = 50_000


def validated_text(text: str, *, what: str, if_empty: str = "") -> str:
    """A person's text as it is stored. It may be empty only if `if_empty` is."""
    if len(text) > LONGEST_TEXT:
        raise Refusal(
            f"The {what} has {len(text):,} characters: shorten it to {LONGEST_TEXT:,} or fewer."
        )
    text = without_secrets(without_mark(text)).replace("\r\n", "\n").strip()
    if if_empty and not text:
        raise Refusal(f"The {what} is empty: {if_empty}.")
    return text
