import pytest

from agents.adapters.sandbox.images import image_for, programs_called


@pytest.mark.parametrize(
    ("languages", "managers", "image"),
    [
        (["typescript", "python"], ["pnpm"], "node"),
        (["shell", "go"], [], "golang"),
        (["java"], ["maven"], "maven"),
        (["java"], ["gradle"], "gradle"),
        ([], [], "python"),
    ],
)
def test_the_image_follows_the_main_language(languages, managers, image):
    assert image_for(languages, managers).startswith(f"{image}:")


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        ("pip install uv && uv sync", ["python3"]),
        ("cd web; CI=1 npm test && make", ["node", "make"]),
        ("./gradlew test", ["java"]),
        ("echo go node; ./make-it; gofmt -l .", []),
    ],
)
def test_an_image_needs_the_programs_that_commands_start(command, programs):
    assert programs_called([command]) == programs
