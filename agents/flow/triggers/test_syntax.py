"""Patterns for tests, assertions and skips. A patch holds only fragments, which no parser reads."""

import re

CODE = re.compile(r".*\.(py|[cm]?[jt]sx?|go|rs|java|kt|scala|groovy|rb|php|cs|c|cc|cpp|swift|exs)")
# Rust keeps tests beside the code.
INLINE_TESTS = re.compile(r"mod \w*tests?\b|#\[(?:cfg\(test\)|(?:\w+::)?test\b)")

# The last group that matches is the test's name.
TEST = re.compile(
    r"""^[ \t]*(?:
        (?:async[ ]|public[ ])?(?:def|function|void)[ ](test\w*)
      | func[ ](?:\([^)\n]{1,60}\)[ ])?((?:Test|Fuzz|Example)\w*)\(
      | (?:[xf]?it|x?test|specify|scenario|t\.Run)(?:\.(?!describe|step)\w+){0,2}
        [ (]\s{0,40}(?P<quote>["'`])(.{1,300}?)(?P=quote)
      | (?:@(?:Parameterized|Repeated)?Test\b|\#\[(?:\w+::)?(?:rs)?[tT]est\b
          |\[(?:Fact|Theory|Test|TestMethod)\b)
        [\s\S]{0,400}?\b(?:fn|void|fun|function|Task)[ ](\w+|`[^`\n]+`)
    )""",
    re.VERBOSE | re.MULTILINE,
)
ASSERTION = re.compile(
    r"""(?:(?<![\w"'`])(?=[\w.])(?:
        assert(?:_\w+|[A-Z]\w*|\.\w+)?!?[ ]?\( | require\.(?!resolve)\w+\( | \w*Assert\.\w+\(
      | expect(?:_\w+|[A-Z]\w*|\.soft)?(?:<[^\n(]{1,80}>)?[ ]?[({](?<!\.expect\()
      | \.?andExpect\( | is_expected\. | should(?:_not)?[.(] | Should\(\)
      | (?:pytest\.)?(?:raises|warns)\( | [tb]\.(?:Error|Fatal|Fail)\w*\( | verify\w*\( | fail\(
      | t\.(?:is|not|true|false|ok|equal|deepEqual|throws\w*)\( | (?:EXPECT|ASSERT)_\w+\(
    )|(?:^|(?<=[:;]))[ \t]*(?:(?:assert|refute)\w*[ ](?![ ]*[:=])|expect_\w+$))""",
    re.VERBOSE | re.MULTILINE,
)
SKIP = re.compile(
    r"""(?<![\w"'`])(?=[\w@#\[])(?:
        mark\.(?:skip|skipif|xfail)\b | pytest\.(?:skip|xfail|importorskip)\(
      | @(?:unittest\.)?(?:skip\w*|expectedFailure)\b | skipTest\( | raise[ ](?:\w+\.)?SkipTest
      | __test__[ ]=[ ]False
      | (?:it|test|describe|context|suite)(?:\.concurrent)?
        \.(?:skip|skipIf|only|fails|failing|fixme)\b
      | this\.skip\( | [tb]\.Skip(?:f|Now)?\( | go:build[ ]ignore
      | \#\[ignore\b | @(?:Disabled\w*|Ignore)\b | assumeTrue\(false
      | markTest(?:Skipped|Incomplete) | \[Ignore\b | Skip[ ]=[ ]" | skip:[ ]true
    )|^[ \t]*(?:
        (?:x(?:it|test|describe|context|specify)|fit|fdescribe)[ (]["'`]
      | (?:skip|pending)(?:[ (]["']|[ ](?:if|unless)[ ]|$)
    )""",
    re.VERBOSE | re.MULTILINE,
)
# The next two patterns match an assertion's tokens, joined by single spaces.
ALWAYS_TRUE = re.compile(
    r"(assert|assert ?\.? ?(true|ok|istrue)|assert !|expect) (true|1)"
    r"( \. (tobetruthy|(tobe|toequal|to be|to eq) (true|1)))?|assertfalse false"
    r"|.* (or|\| \|) true|assert true or .*",
    re.IGNORECASE,
)
COMPARES_WITH_ITSELF = re.compile(r"\w+(?: !)? (.+) (?:= =|,|\. to\w+) \1")

CONFIGURATION = re.compile(
    r"""(?:.*/)?(?:
        \.?pytest\.(?:ini|toml)|pyproject\.toml|setup\.cfg|tox\.ini|conftest\.py|noxfile\.py
      | package\.json|(?:jest|vitest|vite|playwright)\.config\.\w+|\.mocharc\.\w+|cargo\.toml
      | pom\.xml|build\.gradle(?:\.kts)?|\.rspec|rakefile|phpunit\.xml(?:\.dist)?|makefile|justfile
      | [^/]*test[^/]*\.sh|\.github/workflows/[^/]+|\.gitlab-ci\.yml
    )""",
    re.VERBOSE | re.IGNORECASE,
)
DESELECTION = re.compile(
    r"""--deselect | --ignore(?:-glob)?[= ]\S{0,80}test | -[km][ =]?\\?["']not[ ] | --collect-only
      | collect_ignore | pytest_ignore_collect | norecursedirs | testPathIgnorePatterns | testIgnore
      | --passWithNoTests | --exclude-pattern | --tag[ =]~ | --skip[ ] | test[ ].{0,80}-skip[ =]
      | -DskipTests | <skipTests>true | <testFailureIgnore>true | -Dmaven\.test\.skip | -x[ ]test\b
      | ignoreFailures[ ]=[ ]true | excludeTestsMatching | excludeTags | ^(?:doc)?test[ ]=[ ]false
      | (?<!-)\bexclude[>:( ](?![ ]*=).{0,120}(?:Tests?\b|\.(?:test|spec)\.)
      | (?:\b(?:py)?test|jest|vitest|mocha|rspec|phpunit)\b.{0,120}\|\|[ ]?(?:true|exit[ ]0)""",
    re.VERBOSE | re.MULTILINE,
)
