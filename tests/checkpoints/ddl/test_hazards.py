import os
import random

import pytest

from checkpoints.ddl import hazards

BIG = "/work/data/raw/big file.bin"


@pytest.mark.parametrize(
    "script",
    [
        "rm 'data/raw/big file.bin'",
        "rm -rf data",
        "rm -rf ./data/raw/",
        "rm -rf *",
        "rm -rf /work",
        "rm data/*/*.bin",
        "rm data/**/*.bin",
        "rm -r {docs,data}",
        "cd data && cd raw; rm *.bin",
        "cd $PLACE && rm -r raw",
        'rm -rf "$TARGET"',
        "sudo timeout 5 sh -c 'rm -r data'",
        "source env.sh && rm -r data",
        "find . -name '*.bin' -delete",
        "find data -type f -exec rm {} +",
        "find . -name '*.pyc' -o -size +1G -delete",
        "find . -name '*.pyc' | xargs rm; rm -r data",
        "ls | xargs rm -r",
        "git clean -fdx",
        "git -C data clean -f",
        "git clean -fd data",
        "git clean -fd -e docs",
        "git clean -f '*.bin'",
        "sed -Ei s/a/b/ data/raw/*",
        "sort --output=x -o 'data/raw/big file.bin' x",
        "tar cf all.tar --remove-files data",
        't=$(mktemp -d); t=data; rm -rf "$t"',
        't=$(mktemp -d); for t in *; do rm -rf "$t"; done',
        "find . ! -empty -delete",
        "make distclean",
        "npm run clean",
        "mv data /tmp",
        "cp other data/raw/big\\ file.bin",
        "cp /tmp/*.bin data/raw",
        "rsync -a --delete empty/ data/",
        ': > "data/raw/big file.bin"',
        "truncate -s0 data/raw/*",
        "dd if=/dev/zero 'of=data/raw/big file.bin'",
        "gzip data/raw/*",
        "python -c \"import shutil; shutil.rmtree('data')\"",
        "python <<EOF\nopen('data/raw/big file.bin', 'w')\nEOF",
    ],
)
def test_these_may_destroy_the_file(script):
    assert hazards.endangered(script, "/work", [BIG]) == [BIG]


@pytest.mark.parametrize(
    "script",
    [
        "pytest -q > log.txt 2>&1",
        "ruff check . && git add -A && git commit -m clean",
        "ls -l data/raw/* && sha256sum 'data/raw/big file.bin'",
        "rm -rf build data/raw/*.tmp database",
        'rm "$NAME.log"',
        "source env.sh && make test",
        "find . -name '*.pyc' -delete",
        "find . -name __pycache__ -exec rm -rf {} +",
        "git clean -nd",
        "git clean -fd docs",
        "sed -n 1p data/raw/* | awk '{print $1}' && sort data/raw/* | head",
        't=$(mktemp -d); cp a "$t"; rm -rf "${t}"',
        "find . -name '*.pyc' -delete; echo $?",
        "find . -type d -empty -delete",
        "mv notes.txt data/raw",
        "cp 'data/raw/big file.bin' /backup",
        "echo more >> 'data/raw/big file.bin'",
        "python train.py --out data",
    ],
)
def test_these_do_not(script):
    assert hazards.endangered(script, "/work", [BIG]) == []


@pytest.mark.parametrize("script", ["pytest tests/test_data.py data.py", "pip install databases"])
def test_a_files_name_inside_another_word_is_not_the_file(script):
    assert hazards.endangered(script, "/work", ["/work/raw/data"]) == []


@pytest.mark.parametrize(
    ("agent", "tool", "argument"),
    [
        ("gemini", "run_shell_command", "dir_path"),
        ("opencode", "bash", "workdir"),
        ("cursor", "Shell", "working_directory"),
    ],
)
def test_a_command_is_judged_in_the_folder_that_its_call_names(project, agent, tool, argument):
    project.write({"data/huge": ""})
    os.truncate(project.root / "data/huge", 1025 << 20)

    project.hook(tool, agent=agent, command="rm huge", code=2, **{argument: "data"})
    project.hook(tool, agent=agent, command="rm -r *", **{argument: str(project.root / "src")})


def test_any_text_gets_an_answer():
    pieces = [*" \n;|&()`'\"\\$<>{},*[]~\0", "rm ", "cd ", "mv ", "find ", "-name ", "git ", "data"]
    chooser = random.Random(1)
    for _ in range(1500):
        script = "".join(chooser.choices(pieces, k=chooser.randint(1, 12)))
        assert hazards.endangered(script, "/work", [BIG]) in ([], [BIG])
        assert hazards.endangered(f"rm -r data\n{script}", "/work", [BIG]) == [BIG]


def test_a_file_of_51_megabytes_comes_back(project):
    content = os.urandom(1 << 20) * 51
    project.write({"video": content})

    project.hook("Bash", command="rm video")
    (project.root / "video").unlink()
    project.ddl("undo")

    assert (project.root / "video").read_bytes() == content


def test_past_the_limit_a_command_is_held_with_the_reason(project):
    project.write({"data/huge": ""})
    os.truncate(project.root / "data/huge", 1025 << 20)

    reason = project.hook("Bash", command="rm -r data", code=2).stderr

    assert "data/huge (over the size limit)" in reason and "max_file_mb" in reason
    assert "data/huge" in project.ddl("shell", "--", "rm", "data/huge", code=1).stderr
    assert "1024 MB each" in project.ddl("status").stdout
    project.hook("Bash", command="rm -r src")
    project.configure(on_failure="warn")
    assert "data/huge" in project.hook("Bash", command="rm -r data").stdout
    project.configure(exclude=["huge"])
    assert project.hook("Bash", command="rm -r data").stderr == ""


def test_removing_what_could_not_be_read_is_held(project):
    project.write({"deep/" * 201 + "file": "unseen"})

    assert "nested too deeply" in project.hook("Bash", command="rm -r deep", code=2).stderr
    project.hook("Bash", command="chmod -R u+r deep")
