import pytest

TEST = {"src/test/java/ShopTest.java": ""}


def pom(body):
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<project xmlns="urn:pom">{body}</project>'


def artifact(name):
    return f"<dependencies><dependency><artifactId>{name}</artifactId></dependency></dependencies>"


def test_maven_modules_are_one_project(inspect):
    program = "web/src/main/java/ShopApplication.java"
    context = inspect(
        {
            "pom.xml": pom("<modules><module>web</module><module>.</module></modules>"),
            "web/pom.xml": pom(artifact("spring-boot-starter-test") + "<!-- testng -->"),
            "web/src/test/java/ShopTest.java": "",
            program: "public static void main(String[] a) {}",
        }
    )
    assert (context.frameworks, context.test_frameworks) == (["spring-boot"], ["junit"])
    assert (context.test_command, context.lint_command) == ("mvn test -B --fail-at-end", None)
    assert context.entry_points == [program]


def test_setup_leaves_no_compiled_class_for_a_later_run_to_trust(inspect, root, run_with):
    command = inspect({"app/pom.xml": pom(""), "shared.xml": ""}).setup_command
    result = run_with(command, mvn="test -f pom.xml -a -f ../shared.xml && mkdir target")
    assert result.returncode == 0
    assert not list(root.rglob("target"))


def test_the_maven_wrapper_is_used_only_if_it_is_whole(inspect, root):
    assert inspect({"pom.xml": pom(""), "mvnw": "", **TEST}).test_command.startswith("mvn test")
    whole = {".mvn/wrapper/maven-wrapper.properties": "distributionType=only-script"}
    assert inspect(whole).test_command.startswith("bash ./mvnw test")
    (root / "mvnw").chmod(0o755)
    assert inspect({}).test_command.startswith("./mvnw test")


@pytest.mark.parametrize(
    ("settings", "command"),
    [
        ("<configuration><configLocation>c.xml</configLocation></configuration>", "checkstyle"),
        ("", None),
    ],
)
def test_checkstyle_runs_only_with_the_projects_own_rules(inspect, settings, command):
    plugin = f"<plugin><artifactId>maven-checkstyle-plugin</artifactId>{settings}</plugin>"
    rules = (
        '<!DOCTYPE module PUBLIC "rules" "rules.dtd"><module name="Checker">'
        '<module name="LineLength"><property name="max" value="120"/></module></module>'
    )
    context = inspect(
        {"pom.xml": pom(f"<build><plugins>{plugin}</plugins></build>"), "checkstyle.xml": rules}
    )
    assert (context.linters, context.line_length) == (["checkstyle"], 120)
    assert context.lint_command == (command and "mvn checkstyle:check -B")


def test_xml_entities_are_never_expanded(inspect):
    context = inspect({"pom.xml": f'<!DOCTYPE p [<!ENTITY e "junit">]><p>{artifact("&e;")}</p>'})
    assert context.test_frameworks == []
    assert "declares XML entities" in context.warnings[0]


def test_a_gradle_build_is_described(inspect):
    script = (
        'plugins {\n  checkstyle\n  id("com.diffplug.spotless") apply false\n}\n'
        'dependencies { testImplementation("org.testng:testng:7") } // once junit\n'
    )
    wrapper = dict.fromkeys(["gradlew", "gradle/wrapper/gradle-wrapper.jar"], "")
    logic = "buildSrc/src/main/kotlin/Versions.kt"
    context = inspect({"build.gradle.kts": script, logic: "", **wrapper, **TEST})
    assert (context.package_managers, context.test_frameworks) == (["gradle"], ["testng"])
    assert context.test_command == "bash ./gradlew test --continue"
    assert context.lint_command == "bash ./gradlew checkstyleMain --continue"
    assert context.setup_inputs == [logic]


def test_a_check_that_a_convention_plugin_sets_up_is_found(inspect):
    files = {"settings.gradle": "", "buildSrc/src/main/groovy/style.gradle": "spotless {\n}"}
    assert inspect(files).lint_command == "gradle spotlessCheck --continue"
