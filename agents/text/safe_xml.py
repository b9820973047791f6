"""Reads XML that a stranger wrote."""

from xml.etree import ElementTree


def parse_xml(text: str) -> ElementTree.Element:
    """The top element, with no namespace in any tag. Raises ValueError."""
    if "<!ENTITY" in text:  # They can name other files, or grow without bound.
        raise ValueError("it declares XML entities")
    try:
        top = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from error
    for element in top.iter():
        element.tag = element.tag.rpartition("}")[2]
    return top
