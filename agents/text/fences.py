import re


def fenced(text: str) -> str:
    """As Markdown that shows the text to the letter, whatever it holds."""
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}\n{text}\n{fence}"
