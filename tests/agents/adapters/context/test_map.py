import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.adapters.context import cache as caching
from agents.adapters.context.cache import ContextCache
from agents.adapters.context.map import index, likely
from agents.adapters.context.map.drawing import draw_map, estimated_tokens
from agents.adapters.context.map.layout import describe_layout
from agents.faults import Cancelled


class Commit:
    def __init__(self, files):
        self.files = {path: text.encode() for path, text in files.items()}
        self.commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.blobs = {hashlib.sha1(data).hexdigest(): data for data in self.files.values()}
        self.were_read = []

    def entries(self):
        return [(p, hashlib.sha1(data).hexdigest(), len(data)) for p, data in self.files.items()]

    def read(self, blobs):
        self.were_read += [self.blobs[blob] for blob in blobs]
        return [self.blobs[blob] for blob in blobs]

    def occurrences(self, words):
        texts = {path: data.decode().lower() for path, data in self.files.items()}
        return [(p, word) for p in texts for word in words for _ in range(texts[p].count(word))]


def shop(size=150):
    pages = {
        f"pages/part{n % 9}/page{n}.py": f"def show_page{n}():\n    return format_money({n})\n"
        for n in range(size)
    }
    return pages | {
        "zoo/money.py": "def unused_helper(): ...\ndef format_money(amount): ...\n",
        "zoo/traffic.go": "package zoo\ntype RateLimiter int\nfunc (r RateLimiter) Wait() {}\n",
        "zoo/settings.yaml": "a: 1\n",
        "zoo/mail.py": "def send():\n    raise Problem('mailbox quota exceeded')\n",
        "vendor/traffic.go": "package vendor\ntype RateLimiter struct{}\n",
    }


@pytest.fixture
def cache(tmp_path):
    return ContextCache(tmp_path / "a store?")


@pytest.fixture
def draw(cache):
    def draw(files, task="", tokens=400, cancelled=lambda: False, cache=cache):
        source = files if isinstance(files, Commit) else Commit(files)
        return draw_map(cache, source, task, tokens, cancelled)

    return draw


def test_a_small_repository_is_shown_whole_and_alike_for_every_task(draw):
    files = {"b.py": "class Cart:\n    def pay(self): ...\ndef total(): ...\n", "a\n\udcff.md": "x"}
    files["test_b.py"] = "def test_total(): ...\n"
    drawn = draw(files, "Fix total")
    assert drawn.is_whole and drawn == draw(files, "Something else")
    assert drawn.overview == "a?\\udcff.md\nb.py: Cart:1 {pay:2}, total:3\ntest_b.py"
    assert drawn.docs == "a?\\udcff.md"


def test_the_documenter_is_told_which_docs_are_too_long_to_read_whole(draw):
    files = shop() | {"CHANGELOG": "A fix.\n" * 4000, "docs/use.md": "Run it.\n"}
    assert draw(files).docs == "docs/\n  use.md\nCHANGELOG (28 kB)"


@pytest.mark.parametrize(
    ("task", "first"),
    [
        ("", "zoo/money.py: unused_helper:1, format_money:2"),
        ('"" OR * NEAR( -- \x00', "zoo/money.py"),
        ("The rate limiter waits too long", "zoo/traffic.go: RateLimiter:2 {Wait:3}"),
        ("Rename show_page77", "pages/part5/page77.py: show_page77:1"),
        ("Users see 'mailbox quota exceeded'", "zoo/mail.py"),
        ("Take format_money's currency from settings.yaml.", "zoo/settings.yaml"),
        (r'File "C:\app\pages\part3\page3.py", line 2, in format_money', "pages/part3/page3.py"),
    ],
)
def test_what_the_task_names_comes_first_and_otherwise_what_is_most_used(draw, task, first):
    drawn = draw(shop(), task)
    assert drawn.focus.startswith(first)
    assert drawn.overview == draw(shop()).overview


@pytest.mark.parametrize("tokens", [1, 30, 400, 2000])
def test_the_map_keeps_to_its_tokens_whatever_the_repositorys_size(draw, tokens):
    for size in (0, 150, 1000):
        drawn = draw(shop(size), "Show a page " * 9000, tokens)
        assert estimated_tokens(drawn.overview + drawn.focus) <= tokens


def test_a_new_commit_reads_only_new_blobs_and_gives_the_map_of_a_fresh_start(draw, tmp_path):
    files = shop()
    draw(files)
    files["zoo/moved.py"] = files.pop("zoo/mail.py")
    files["zoo/money.py"] = "def round_money(): ...\n"
    del files["pages/part0/page0.py"]
    commit, task = Commit(files), "unused helper for mail money"

    drawn = draw(commit, task)

    assert commit.were_read == [b"def round_money(): ...\n"]
    assert drawn == draw(files, task, cache=ContextCache(tmp_path / "fresh"))


def test_counts_that_are_kept_from_commit_to_commit_are_those_of_a_fresh_start(draw, tmp_path):
    files = shop(150) | {"zoo/tax.py": "def add_tax(): ...\n"}
    changes = [
        {f"pages/part{n % 9}/page{n}.py": "add_tax()\n" for n in range(100)},
        {f"copy{n}.py": "def add_tax(): ...\n" for n in range(20)},
        {"zoo/money.py": "def format_money(): ...\nclass Purse: ...\n", "copy3.py": "Purse()\n"},
        {f"copy{n}.py": "" for n in range(20)},
    ]
    maps = [draw(files)]
    for number, change in enumerate(changes):
        files = files | change
        maps.append(draw(files))
        assert maps[-1] == draw(files, cache=ContextCache(tmp_path / str(number)))
    assert [each.focus[:7] for each in maps] == ["zoo/mon", "zoo/tax", *["zoo/mon"] * 2, "zoo/tax"]


@pytest.fixture
def too_large(monkeypatch):
    monkeypatch.setattr(index, "MOST_BYTES_AT_ONCE", 1000)
    monkeypatch.setattr(likely, "MOST_LIKELY", 3)
    monkeypatch.setattr(likely, "SAMPLED", 2)


@pytest.mark.parametrize(
    ("task", "first"),
    [
        ("Mend the mail", "zoo/mail.py: send:1"),
        ("Users see that their quotas are exceeded", "zoo/mail.py: send:1"),
        ("Rename show_page77", "pages/part5/page77.py: show_page77:1"),
        ("A RateLimiter waits too long", "zoo/traffic.go: RateLimiter:2 {Wait:3}"),
    ],
)
def test_of_a_large_repository_a_task_reads_only_the_likeliest_files(draw, too_large, task, first):
    drawn = draw(shop(), task)
    assert drawn.focus.startswith(first) and drawn.unread_files >= 149


def test_a_finished_index_owes_nothing_to_the_tasks_before(draw, cache, tmp_path, request):
    expected = draw(shop(), "mailbox money", cache=ContextCache(tmp_path / "at once"))
    request.getfixturevalue("too_large")
    draw(shop(), "The mailbox is full")

    index.finish_index(cache, Commit(shop()), lambda: False)

    assert draw(shop(), "mailbox money") == expected
    assert len(list(cache.directory.iterdir())) == 1


def test_a_load_that_runs_out_of_time_reads_the_tasks_files_first(draw, too_large, monkeypatch):
    monkeypatch.setattr(index, "READING_SECONDS", 0)
    drawn = draw(shop(), "Mend the mail")
    assert drawn.unread_files == 153 and drawn.focus.startswith("zoo/mail.py: send:1")


def test_a_cancelled_load_leaves_nothing_behind(draw, cache):
    answers = iter([False] * 100)
    with pytest.raises(Cancelled):
        draw(shop(), cancelled=lambda: next(answers, True))
    assert list(cache.directory.iterdir()) == []


@pytest.mark.parametrize("size", [0, 10, 5000])
def test_a_damaged_cache_is_made_anew(draw, cache, size):
    drawn = draw(shop())
    cache.findings("abc", lambda: {"languages": ["go"] * 5000})
    for path in cache.directory.iterdir():
        os.truncate(path, size)
    assert draw(shop()) == drawn
    assert cache.findings("abc", lambda: {"new": True}) == {"new": True}


def test_workers_that_load_at_once_agree_and_the_cache_stays_bounded(draw, cache, monkeypatch):
    monkeypatch.setattr(caching, "_MOST_KEPT", 2)
    with ThreadPoolExecutor(4) as pool:
        maps = list(pool.map(lambda n: draw(shop(100 + n % 4), "money"), range(12)))
    assert maps == maps[:4] * 3
    assert len(list(cache.directory.iterdir())) <= 2


def test_findings_are_kept_for_one_commit_and_one_version_of_the_code(cache, monkeypatch):
    assert cache.findings("abc", lambda: {"n": 1}) == cache.findings("abc", lambda: {"n": 2})
    assert cache.findings("def", lambda: {"n": 3}) == {"n": 3}
    monkeypatch.setattr(caching, "code_version", lambda: "newer")
    assert cache.findings("abc", lambda: {"n": 4}) == {"n": 4}


def test_the_layout_opens_source_before_tests_and_never_opens_examples():
    folders = ("_examples/web", "tests/examples/invalid", "tests/unit", "src/main/com/example")
    paths = [f"{folder}/f{number}.java" for folder in folders for number in range(20)]

    assert describe_layout(paths).count(".java") == 40
    tight = describe_layout(paths, fits=lambda layout: layout.count("\n") < 35)
    assert "      example/\n        f0.java" in tight
    assert "_examples/ (20 files)" in tight and "unit/ (20 files)" in tight
