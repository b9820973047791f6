import functools
import re
from datetime import date
from pathlib import Path

PINS = Path(__file__).parents[2] / "constraints.txt"


@functools.cache
def pinned_on():
    """The day by which tests judge models, so that none turns red by the calendar alone."""
    return date.fromisoformat(re.search(r"^# Pinned on (\S+)", PINS.read_text(), re.M)[1][:10])
