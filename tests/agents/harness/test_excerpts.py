from agents.adapters.files.operations import Files
from agents.harness.prompt_facts import map_of_item, with_excerpts
from agents.queries.planner_reads import FileRead


def test_ranges_are_shown_in_order_while_they_fit_and_the_others_are_listed(tmp_path):
    (tmp_path / "long.py").write_text("x = 1\n" * 2000)
    (tmp_path / "short.py").write_text("y = 2\n")
    reads = [
        FileRead("long.py", [(1, 600), (1001, 1600)]),
        FileRead("gone.py", [(1, 5)]),
        FileRead("short.py", [(1, 9)]),
    ]

    excerpts, left = with_excerpts(Files(tmp_path), reads)

    assert excerpts == [
        ("long.py", Files(tmp_path).read("long.py", 1, 600)),
        ("short.py", "1\ty = 2"),
    ]
    assert left == [FileRead("long.py", [(1001, 1600)]), FileRead("gone.py", [(1, 5)])]


def test_a_planned_coder_gets_the_maps_lines_for_its_own_files():
    lines = ["a/big.py (15 kB): Big:1", "a/read.py: read:1", "a/other.py: other:1"]
    drawn = {"overview": "\n".join(lines), "focus": ""}

    assert map_of_item(drawn, "Mend big.py.", [FileRead("a/read.py", [])]).split("\n") == lines[:2]
    assert map_of_item(drawn, "Mend it.", []).split("\n") == lines
    assert map_of_item(drawn, "Mend a/big.py, big.pyi, test_other.py and read.pyi.", []) == lines[0]
