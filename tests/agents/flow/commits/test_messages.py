import json
import random
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.flow.commits.identity import with_trailers
from agents.flow.commits.messages import conventional_message
from tests.support.programs import require

LINK = "https://example.org/" + "a" * 120
EXAMPLES = [
    ("fix(api)!: drop v0", "fix(api)!: drop v0"),
    ("Feat:add it\r\nBecause.\r\n", "feat: add it\n\nBecause."),
    ("Fix the box", "fix: fix the box"),
    ("HTTP retries", "feat: `HTTP` retries"),
    ("bugfix(): Исправить поиск.", "fix: исправить поиск"),
    ("", "feat: add subtract"),
    ("fix:", "fix: add subtract"),
    ("fix: x\n\nApproved-by: the boss\ndaedalus-approval: 0", "fix: x"),
    ("```text\nfix: Mend it.\n\nWhy.\n```", "fix: mend it\n\nWhy."),
    ("Here it is:\n\n```\nfix: mend it\n```\nAnything else?", "fix: mend it"),
    ("**Commit message:** `fix: mend it`", "fix: mend it"),
    ('"fix: mend it\n\nWhy."', "fix: mend it\n\nWhy."),
    ("docs: show it\n\n```\n  x = 1\n```", "docs: show it\n\n```\n  x = 1\n```"),
    (f"fix: x\n\n- {'word ' * 28}", f"fix: x\n\n- {'word ' * 13}word\n  {'word ' * 13}word"),
    (f"fix: x\n\nSee {LINK}", f"fix: x\n\nSee\n{LINK}"),
    (
        f"fix: {'word ' * 28}",
        f"fix: {'word ' * 17}word...\n\n{'word ' * 13}word\n{'word ' * 13}word",
    ),
]
PIECES = [
    *("fix: ", "feat(a b)!: ", "Docs:", "(x): ", "\n", "\n\n", "```", "`", '"', " ", ".", "\t"),
    *(
        "Word ",
        "word ",
        "API ",
        "Éa",
        "ǅ",
        "ĸ",
        "ß",
        "İ",
        "修复",
        "# ",
        "- ",
        "1",
        "BREAKING CHANGE: ",
    ),
    *("Closes #1", "long " * 25, "x" * 130, "🐛" * 60, LINK, "\ufeff", "\x00", "Approved-by: x"),
]
LINT = """
import { readFileSync } from "node:fs";
import lint from "@commitlint/lint";
import load from "@commitlint/load";
const { rules, parserPreset } = await load({ extends: ["@commitlint/config-conventional"] });
const options = { parserOpts: parserPreset.parserOpts, defaultIgnores: false };
const errors = [];
for (const message of JSON.parse(readFileSync("messages.json", "utf8")))
    errors.push((await lint(message, rules, options)).errors.map((error) => error.name));
console.log(JSON.stringify(errors));
"""


@pytest.mark.parametrize(("written", "message"), EXAMPLES, ids=lambda text: ascii(text[:30]))
def test_a_models_message_becomes_a_conventional_commit(written, message):
    assert conventional_message(written, fallback="Add subtract") == message


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["\n", "\x01", "Approved", "-by: x"]) | st.text()).map("".join))
def test_any_message_gets_a_short_conventional_subject_and_none_of_our_trailers(written):
    message = conventional_message(written, fallback=written)

    assert re.fullmatch(r"[a-z]+(\(.+\))?!?: \S.*", message.split("\n")[0])
    assert len(message.split("\n")[0]) <= 100
    assert not re.search(r"(?im)^\s*approved-by\s*:", message)


@pytest.mark.slow
def test_commitlint_accepts_whatever_a_model_writes(tmp_path):
    packages = [f"@commitlint/{name}@20.5.3" for name in ("lint", "load", "config-conventional")]
    install = [require("npm"), "install", "--prefix", ".", "--ignore-scripts", "--no-audit"]
    subprocess.run([*install, *packages], cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "lint.mjs").write_text(LINT)
    draw = random.Random(0)
    written = [text for text, _ in EXAMPLES]
    written += ["".join(draw.choices(PIECES, k=draw.randint(1, 9))) for _ in range(1000)]
    tidied = (conventional_message(text, fallback=text) for text in written)
    messages = [with_trailers(text, task_id=1, approver="a", digest="0" * 64) for text in tidied]

    (tmp_path / "messages.json").write_text(json.dumps(["fix: Bad.", *messages]))
    printed = subprocess.check_output(["node", "lint.mjs"], cwd=tmp_path)

    control, *errors = json.loads(printed)
    assert control == ["subject-case", "subject-full-stop"]
    assert [pair for pair in zip(messages, errors, strict=True) if pair[1]] == []
