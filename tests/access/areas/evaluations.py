from agents.models import Repository
from research.models import Suite
from research.suites.instances import Instance
from tests.access.routes import MAINTAINER, SIGNED_IN, VIEWER, Row, model_pages
from tests.research.evaluations.suites import make_run
from tests.support.world import MARK

# Only text is filled in, so the two runs have ids of their own.
_BOTH = {"runs": [9001, 9002], "about": "{evaluation}"}
_SEARCH = {"limit": 5, "commits": 5}
_GOLD = {"instances": "1", "patches": "gold", "parallel": 1}

API = [
    Row("research-api:evaluation-list", "GET", "", SIGNED_IN),
    Row("research-api:evaluation-compare", "GET", "", VIEWER, _BOTH),
    *(
        Row(f"research-api:evaluation-{part}", "GET", "evaluation", VIEWER)
        for part in ("detail", "instances", "predictions", "csv")
    ),
    Row("research-api:evaluation-stop", "POST", "evaluation", MAINTAINER),
    Row("research-api:evaluation-resume", "POST", "evaluation", MAINTAINER),
    Row("api:task-detail", "GET", "evaluated", VIEWER),
]
PAGES = [
    Row("evaluations", "GET", "", SIGNED_IN),
    Row("compare_evaluations", "GET", "", VIEWER, _BOTH),
    *(
        Row(name, "GET", "evaluation", VIEWER)
        for name in ("evaluation", "evaluation_predictions", "evaluation_results")
    ),
    Row("stop_evaluation", "POST", "evaluation", MAINTAINER),
    Row("resume_evaluation", "POST", "evaluation", MAINTAINER),
    Row("task", "GET", "evaluated", VIEWER),
    Row("suites", "GET", "", SIGNED_IN),
    Row("suites", "POST", "", MAINTAINER, _SEARCH | {"repository": "{repository}"}),
    *(Row(name, "GET", "suite", MAINTAINER) for name in ("suite", "evaluate_suite")),
    Row("suite", "POST", "suite", MAINTAINER, _SEARCH),
    Row("evaluate_suite", "POST", "suite", MAINTAINER, _GOLD),
    *(Row(name, "POST", "suite", MAINTAINER) for name in ("stop_mining", "delete_suite")),
]
ADMIN_PAGES = [
    *model_pages("research_evaluation", "evaluation"),
    *model_pages("research_result", "result"),
]
ADMIN_MODELS = {"Evaluation", "Result"}


def populate(people, ids):
    source = Repository.objects.get(pk=ids["repository"])
    run, _ = (
        make_run(people["admin"], "+", MARK, source=source, stem=MARK, pk=pk, state="running")
        for pk in _BOTH["runs"]
    )
    result = run.results.get()
    suite = Suite.objects.create(repository=source, state="finished", **_SEARCH)
    instance = Instance("calc-1", source.path, "1" * 40, MARK, "", "")
    suite.searched.create(commit="1", title=MARK, instance=instance.dump())
    return {
        "suite": suite.pk,
        "evaluation": run.pk,
        "result": result.pk,
        "evaluated": result.task_id,
    }
