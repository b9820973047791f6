"""How often the test_weakened and secret triggers fire on real history, and what they cost.

    python benchmarks/triggers.py REPOSITORY... [--commits 150] [--hits]

With no repository, it times them on generated patches of 10 MB, beside merely reading the patch.
"""

import argparse
import base64
import random
import subprocess
import time
from collections import Counter
from collections.abc import Iterator

from agents.adapters.workspace.diffs import LARGEST_DIFF_BYTES
from agents.adapters.workspace.patches import parse_patch
from agents.flow.triggers.detection import find_triggers

KINDS = ("test_weakened", "secret")


def commits(repository: str, count: int) -> Iterator[tuple[str, str]]:
    def git(*arguments: str) -> str:
        done = subprocess.run(["git", "-C", repository, *arguments], capture_output=True)
        return "" if done.returncode else done.stdout.decode(errors="replace")

    for commit in git("rev-list", "--no-merges", "--min-parents=1", f"-{count}", "HEAD").split():
        if patch := git("diff-tree", "-r", "-p", "--no-renames", f"{commit}^", commit):
            yield commit, patch


def count_hits(repositories: list[str], count: int, *, show: bool) -> None:
    total = Counter[str]()
    for repository in repositories:
        for commit, patch in commits(repository, count):
            total["commits"] += 1
            for trigger in find_triggers([], patch):
                if trigger["type"] in KINDS:
                    total[trigger["type"]] += 1
                    if show:
                        print(repository, commit[:10], trigger["reason"])
    print(dict(total))


def time_large_patches() -> None:
    data = base64.b64encode(random.Random(0).randbytes(LARGEST_DIFF_BYTES * 3 // 4)).decode()
    tests = "".join(
        f"+def test_{n}():\n+    assert add({n}, 1) == {n + 1}\n" for n in range(190_000)
    )
    code = "".join(f"+    total_{n} = compute(order, key={n})\n" for n in range(220_000))
    for path, lines in {"code.py": code, "test_all.py": tests, "data.js": f"+{data}\n"}.items():
        patch = f"diff --git a/{path} b/{path}\n@@ -0,0 +1 @@\n{lines}"
        start = time.process_time()
        parse_patch(patch)
        read = time.process_time()
        find_triggers([], patch)
        end = time.process_time()
        print(
            f"{path}: {len(patch) / 1e6:.0f} MB, read {read - start:.2f} s, all {end - read:.2f} s"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="*")
    parser.add_argument("--commits", type=int, default=150)
    parser.add_argument("--hits", action="store_true")
    options = parser.parse_args()
    if options.repositories:
        count_hits(options.repositories, options.commits, show=options.hits)
    else:
        time_large_patches()
