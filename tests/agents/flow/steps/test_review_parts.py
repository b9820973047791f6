from hypothesis import given, settings
from hypothesis import strategies as st

from agents.flow.steps.review_parts import LARGEST_DATA_FILE, MOST_CHARACTERS, in_parts
from tests.support.gates import new_file


def sized(path, characters):
    return new_file(path, ["x" * 98] * (characters // 100))


def test_source_comes_before_tests_and_both_before_data():
    sizes = {"a.csv": 9000, "package.json": 300, "test_a.py": 300, "z.py": 9000}
    [part] = in_parts("".join(sized(*each) for each in sizes.items())).parts

    assert [piece.path for piece in part] == ["package.json", "z.py", "test_a.py", "a.csv"]


def test_what_is_beyond_the_limits_is_left_out_and_crowds_nothing_else_out():
    binary = "diff --git a/c.png b/c.png\nBinary files a/c.png and b/c.png differ\n"
    patch = sized("a.csv", LARGEST_DATA_FILE) + sized("b.py", MOST_CHARACTERS) + binary
    parted = in_parts(patch + sized("z.py", 100))

    assert parted.unseen({0: parted.text(0)}) == {"a.csv", "b.py", "c.png"}
    assert "z.py" in parted.text(0)


@settings(derandomize=True, database=None)
@given(st.lists(st.lists(st.integers(0, 900), min_size=1), max_size=5), st.integers(200, 2000))
def test_the_parts_hold_all_of_the_diff_and_none_is_too_large(files, limit):
    patches = [new_file(f"{n}.py", ["x" * size for size in sizes]) for n, sizes in enumerate(files)]
    parted = in_parts("".join(patches), limit)
    texts = {number: parted.text(number) for number in range(len(parted.parts))}

    assert max(map(len, texts.values())) <= limit
    assert not parted.unseen(texts)
    whole = "".join(texts.values())
    for number in range(len(files)):
        whole = whole.replace(f"diff --git a/{number}.py b/{number}.py (continued)\n", "")
    assert whole == "".join(patches)
