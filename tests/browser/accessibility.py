from axe_playwright_python.sync_playwright import Axe


def assert_accessible(page):
    # To preload, axe would inline the admin's imported stylesheets, which the CSP reports.
    options = {"preload": False, "resultTypes": ["violations"]}
    found = Axe().run(page, options=options).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], [node["html"] for node in each["nodes"]]) for each in serious] == []
