"""A seeded repository of any size, whose files define names and use one another's."""

import random
from pathlib import Path

from tests.support.repositories import git, make_repository

_NOUNS = [
    *("account", "batch", "cache", "channel", "client", "cursor", "device", "event", "filter"),
    *("graph", "invoice", "journal", "ledger", "message", "order", "parcel", "policy", "queue"),
    *("record", "report", "route", "schema", "session", "stream", "ticket", "token", "window"),
]
_VERBS = ["build", "check", "close", "fetch", "load", "merge", "parse", "render", "send", "store"]
_FUNCTIONS = {
    "py": 'def {name}({a}, {b}):\n    """Combine the {a} with its {b}."""\n'
    "    found = {used}({a}, limit={n})\n    if found is None:\n"
    '        raise ValueError("no {b} for this {a}")\n'
    "    return [each for each in found if each.{b} == {b}]\n\n\n",
    "ts": "// Combine the {a} with its {b}.\nexport function {name}({a}: string, {b}: number) {{\n"
    "  const found = {used}({a}, {n});\n  if (!found) throw new Error('no {b} for this {a}');\n"
    "  return found.filter((each) => each.{b} === {b});\n}}\n\n",
    "go": "// Combine the {a} with its {b}.\nfunc {name}({a} string, {b} int) (int, error) {{\n"
    "\tfound, err := {used}({a}, {n})\n\tif err != nil {{\n\t\treturn 0, err\n\t}}\n"
    "\treturn found + {b}, nil\n}}\n\n",
}
_TOP = {
    "README.md": "# Parcels\n\nOrders, invoices and their delivery.\n",
    "AGENTS.md": "Keep functions short.\n",
    "pyproject.toml": '[project]\nname = "parcels"\nversion = "1"\n',
    ".gitignore": "*.log\n*.pyc\n*.o\nbuild/\ndist/\n/coverage\n.env\ndocs/**/_build\n",
}


def make_large_repository(path: Path, files: int) -> Path:
    make_repository(path, _TOP)
    chance = random.Random(1)
    names = ["start"]
    for number in range(files - len(_TOP)):
        folder, suffix = number // 25, ("py", "py", "ts", "go")[number // 500 % 4]
        text = "package parcels\n\n" if suffix == "go" else ""
        for _ in range(chance.randint(2, 24)):
            a, b = chance.sample(_NOUNS, 2)
            used = names[int(len(names) * chance.random() ** 4)]  # A few names are used most.
            names.append(f"{chance.choice(_VERBS)}_{a}_{b}{len(names)}")
            text += _FUNCTIONS[suffix].format(name=names[-1], used=used, a=a, b=b, n=number)
        file = path / f"service{folder // 20}/part{folder % 20}/{a}{number}.{suffix}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    # Straight into a pack, as a clone would have them.
    git(path, "-c", "core.bigFileThreshold=1", "add", "--all")
    git(path, "-c", "gc.auto=0", "commit", "--quiet", "--message", "Add the services")
    return path
