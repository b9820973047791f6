"""litellm's table of models: their prices, limits and retirements.

It is read from litellm's own file, since the web process needs it and importing litellm takes
seconds. Code that has litellm loaded passes its copy as `table`.
"""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from agents.adapters.providers.names import litellm_name, provider_of

Row = Mapping[str, Any]
Table = Mapping[str, Row]

NOTICE = timedelta(days=90)  # A model that retires sooner is neither offered nor recommended.

_LONGEST_SUCCESSION = 5
_FIELDS = {
    *("alias_of", "litellm_provider", "mode", "supports_function_calling", "supports_reasoning"),
    *("deprecation_date", "successor_model"),
    *("input_cost_per_token", "output_cost_per_token", "max_input_tokens"),
}
_ROUTE = re.compile(r"(?<=/)(?:responses|converse|invoke|chat_completions)/")
# Dated copies, Azure's price zones, Bedrock's regional prices, and models made for other work.
# Grok on Vertex AI needs a package that is not installed.
_NOT_OFFERED = re.compile(
    r"@|-\d{4}-\d\d-\d\d|^claude.*-\d{8}$|^(?:azure|bedrock)/.*/|latest|search|audio|robotics|"
    r"cyber|healthcare|-law|rosalind|mythos|computer-use|customtools|safeguard|-exp-|"
    r"^vertex_ai/xai/"
)


@dataclass(frozen=True)
class Offer:
    name: str
    prompt_price: float  # In US dollars for a million tokens.
    completion_price: float
    context_tokens: int | None


@dataclass(frozen=True)
class Retirement:
    model: str
    day: date
    successor: str  # Empty if the table names none.

    def is_due(self, today: date) -> bool:
        return self.day <= today + NOTICE

    def in_words(self, today: date) -> str:
        """A sentence without its end, to which the place of the setting may be added."""
        verb = "was retired" if self.day <= today else "retires"
        choice = f"its successor {self.successor}" if self.successor else "another model"
        return f"{self.model} {verb} on {self.day}: change to {choice}"


@functools.cache
def stored_table() -> Table:
    spec = find_spec("litellm")
    assert spec and spec.origin
    file = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    rows = json.loads(file.read_bytes())
    return {name: {key: row[key] for key in row.keys() & _FIELDS} for name, row in rows.items()}


def row_of(model: str, table: Table) -> Row:
    """A model's row in the table. Empty if the model is not listed under its own provider."""
    name = _ROUTE.sub("", litellm_name(model), count=1)
    for key in (name, name.partition("/")[2]):
        row = table.get(key, {})
        row = table.get(row.get("alias_of", ""), row)
        if _provider_in(row) == provider_of(model).id or (row and key == name):
            return row
    return {}


def retirement_of(model: str, table: Table | None = None) -> Retirement | None:
    table = table or stored_table()
    row = row_of(model, table)
    if not row.get("deprecation_date"):
        return None
    successor = row.get("successor_model") or ""
    for _ in range(_LONGEST_SUCCESSION):  # A successor may have one of its own by now.
        later = table.get(successor, {})
        if later.get("deprecation_date") and later.get("successor_model"):
            successor = later["successor_model"]
    if successor in table:
        successor = name_for(successor, table[successor])
    return Retirement(model, date.fromisoformat(row["deprecation_date"]), successor)


def tool_callers(provider: str, living_on: date) -> dict[str, Row]:
    """The provider's chat models that call tools, by the names that people would give them."""
    table = stored_table()
    names = [name_for(key, row) for key, row in table.items() if _provider_in(row) == provider]
    return {
        name: row
        for name in names
        if (row := row_of(name, table)).get("mode") in ("chat", "responses")
        and row.get("supports_function_calling")
        and (row.get("deprecation_date") or "9") > living_on.isoformat()
    }


def offers(provider: str, today: date) -> list[Offer]:
    """The provider's current models that can reason, the highest version of each family first."""
    listed = [
        Offer(
            name,
            row["input_cost_per_token"] * 1e6,
            row["output_cost_per_token"] * 1e6,
            row.get("max_input_tokens"),
        )
        for name, row in tool_callers(provider, today + NOTICE).items()
        if row.get("supports_reasoning")
        and row.get("input_cost_per_token")
        and row.get("output_cost_per_token")
        and not _NOT_OFFERED.search(name)
    ]
    return sorted(listed, key=_newest_first)


def name_for(key: str, row: Row) -> str:
    """The shortest name that leads to this row."""
    provider = _provider_in(row)
    bare = key.removeprefix(f"{provider}/")
    return bare if "/" not in bare and provider_of(bare).id == provider else f"{provider}/{bare}"


def _provider_in(row: Row) -> str:
    """A row's provider. The table splits some, as in `bedrock_converse`."""
    name = row.get("litellm_provider", "").partition("-")[0]
    return {"bedrock_converse": "bedrock", "ollama_chat": "ollama"}.get(name, name)


def _newest_first(offer: Offer) -> tuple[str, float, str]:
    family = re.match(r"[a-z]*", re.sub(r"^(?:[a-z_-]+[/.])+", "", offer.name))
    version = re.search(r"(\d+)(?:[.-](\d)(?!\d))?", offer.name)
    number = float(f"{version[1]}.{version[2] or 0}") if version else 0
    return family[0] if family else "", -number, offer.name
