import re


def fenced(text: str) -> str:
    """Put the text in a Markdown fence that nothing in the text can close."""
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}\n{text}\n{fence}"
