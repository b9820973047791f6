import threading
import time

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support.images import colors_of, image_bytes
from tests.support.repositories import git, trees_on
from tests.support.server import PASSWORD
from tests.support.team import Team, item, one_item, write

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def at_a_gate(running):
    task = running.api.submit("Add subtract")
    return task, running.api.settle(task)["pending_approval"]


def send_back(running, task, approval):
    """Someone else requests changes. Returns the approval that follows."""
    decision = {"approved": False, "rework": True, "comment": "Again."}
    running.api.post("/api/approve", approval_id=approval["id"], **decision)
    return running.api.settle(task)["pending_approval"]


def held_at_the_coder(running):
    """A task whose coder does not answer until the event is set."""
    release = threading.Event()
    running.model.script = one_item(overrides={"coder": lambda request: not release.wait(120)})
    return running.api.submit("Add subtract"), release


def test_the_demo_runs_to_ready_for_pr(page, visit, running):
    calls_before = len(running.model.requests)
    visit("/settings/")
    button(page, "Try the demo, no key needed").click()
    expect(page.get_by_text("Only the model's replies are replayed")).to_be_visible()
    for title in ("cents left over", "tip_percent", "Update the docs"):
        expect(page.locator(".review h2")).to_contain_text(title)
        for answer in ("What changed", "What proves it", "What is risky", "Commits to feature/"):
            expect(page.locator("#panel").get_by_text(answer)).to_be_in_viewport(ratio=1)
        expect(button(page, "Approve")).to_be_in_viewport(ratio=1)
        button(page, "Approve").click()
    expect(page.locator("#phase")).to_have_text("Ready for PR")
    branch = page.locator("#task-head code").inner_text()
    assert git(running.home / "sample/splitbill", "rev-list", "--count", f"HEAD..{branch}") == "3"
    assert len(running.model.requests) == calls_before


def test_a_maintainer_approves_in_the_admin(page, visit, running):
    running.add_user("maintainer", "maintainer")
    task, approval = at_a_gate(running)
    visit("/admin/", "maintainer")
    page.get_by_role("link", name="Review queue").click()
    page.locator("tr", has_text=f"#{task}").get_by_role("link").click()
    expect(page.locator(".diff")).to_contain_text("return a - b")
    button(page, "Approve").click()
    expect(page.locator(".decision")).to_contain_text("Approved by maintainer")
    assert trees_on(running.repository, running.api.settle(task)["branch"]) == [approval["tree"]]


def test_after_a_dropped_socket_no_line_is_lost_or_doubled(page, visit, running):
    sockets, connected = [], True

    def relay(socket):
        sockets.append(socket)
        if connected:
            socket.connect_to_server()

    page.route_web_socket("**/ws?*", relay)
    task, release = held_at_the_coder(running)
    visit(f"/tasks/{task}/")
    running.api.post(f"/api/v1/tasks/{task}/message/", text=MARKUP)
    expect(page.locator(".events")).to_contain_text(MARKUP)
    expect(page.locator("#phase")).to_have_text("Coding")

    connected = False
    sockets[-1].close()
    release.set()
    running.api.settle(task)
    logs = running.api.logs(task)
    assert 0 < page.locator(".event").count() < len(logs)

    connected = True
    sockets[-1].close()
    expect(button(page, "Approve")).to_be_visible()
    expect(page.locator(".event")).to_have_count(len(logs))
    shown = page.locator(".event").evaluate_all(
        "lines => lines.map(l => [+l.dataset.seq, l.querySelector('p, summary').textContent])"
    )
    assert shown == [[log["seq"], log["message"].split("\n")[0]] for log in logs]
    assert not sockets[-1].url.endswith("after=0")


def test_a_rewind_from_the_page_leads_to_another_change(page, visit, running):
    task, _ = at_a_gate(running)
    visit(f"/tasks/{task}/")
    page.get_by_role("link", name="Checkpoints").click()
    page.get_by_role("link", name="After planning").click()
    running.model.script = Team([item("Add subtract", write("minus.py", "MINUS = 1\n"))])
    page.get_by_label("Note for the rewind").fill("Call it minus.")
    button(page, "Rewind").click()
    expect(page.locator(".files .path")).to_have_text(["minus.py"])
    assert any("Call it minus." in request.text for request in running.model.requests)
    page.get_by_role("link", name="Checkpoints").click()
    expect(page.get_by_text("left behind by a rewind").first).to_be_visible()


def test_updates_leave_a_half_written_message_where_it_is(page, visit, running):
    task, release = held_at_the_coder(running)
    visit(f"/tasks/{task}/")
    box = page.get_by_label("Steer the agent")
    box.fill("Half a")
    release.set()
    expect(page.locator("#phase")).to_have_text("Waiting for approval")
    expect(box).to_be_in_viewport()
    page.keyboard.type(" thought")
    expect(box).to_have_value("Half a thought")
    button(page, "Stop").click()
    expect(page.locator("#phase")).to_have_text("Stopped")
    expect(box).to_have_value("Half a thought")


def test_an_approval_is_never_swapped_unnoticed(page, visit, running):
    task, first = at_a_gate(running)
    visit(f"/tasks/{task}/")
    second = send_back(running, task, first)
    expect(page.locator(".review")).to_have_attribute("data-approval", str(second["id"]))
    expect(page.get_by_text("decided elsewhere or withdrawn")).to_be_visible()

    page.get_by_label("Comment").fill("Half a comment")
    third = send_back(running, task, second)
    expect(button(page, "Approve")).to_be_disabled()
    expect(page.locator(".review")).to_have_attribute("data-approval", str(second["id"]))
    button(page, "Show what is current").click()
    expect(page.locator(".review")).to_have_attribute("data-approval", str(third["id"]))
    expect(page.get_by_label("Comment")).to_have_value("Half a comment")


def test_the_list_keeps_itself_current_around_what_is_being_typed(page, visit, running):
    visit("/")
    page.get_by_label("What should the agents do?").fill("Half a task")
    task, _ = at_a_gate(running)
    expect(page.locator("section", has_text="Needs you").locator(f"#task-{task}")).to_be_visible()
    expect(page.get_by_label("What should the agents do?")).to_have_value("Half a task")


def test_no_page_is_wider_than_a_phone(page, visit, running):
    running.model.script = Team([item("Add " + "x" * 150, write("y" * 150, "z" * 3000))])
    task, approval = at_a_gate(running)
    page.set_viewport_size({"width": 375, "height": 667})
    visit("/")
    review = f"/admin/agents/approval/{approval['id']}/change/"
    for path in ("/", "/settings/", f"/tasks/{task}/", f"/tasks/{task}/checkpoints/", review):
        page.goto(running.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path

    page.goto(f"{running.url}/tasks/{task}/checkpoints/")
    assert page.locator(".turns > li > :last-child").first.bounding_box()["width"] > 375 / 2


def test_a_reply_shows_as_text_while_it_is_written_and_goes_with_its_call(page, visit, running):
    begun = write("a.py", "").but(text=f"I will add {MARKUP} ", ending="stalled")
    running.model.script = one_item(overrides={"coder": lambda request: begun})
    visit(f"/tasks/{running.api.submit('Add subtract')}/")

    expect(page.locator("#draft .tool")).to_have_text("Calling write_file")
    expect(page.locator("#draft .words")).to_have_text(f"I will add {MARKUP}")
    expect(page.locator("#phase")).to_have_text("Coding")
    button(page, "Stop").click()
    expect(page.locator("#phase")).to_have_text("Stopped")
    expect(page.locator("#draft")).to_be_hidden()


def test_an_update_between_press_and_release_does_not_swallow_the_click(page, visit, running):
    task, release = held_at_the_coder(running)
    page.clock.install()
    visit(f"/tasks/{task}/")
    expect(page.locator("#phase")).to_have_text("Coding")
    page.clock.pause_at(time.time() + 3600)

    button(page, "Stop").hover()
    page.mouse.down()
    release.set()
    running.api.settle(task)  # Through several phases, each of which changes the page.
    page.mouse.up()

    expect(page.locator("#phase")).to_have_text("Stopped")


def test_an_answer_leads_to_its_source_a_follow_up_and_a_coding_task(page, visit, running):
    visit("/")
    running.model.script = one_item(intent="research")
    page.goto(f"{running.url}/tasks/{running.api.submit('Where are numbers added?')}/")
    page.get_by_role("link", name="calc.py:2").first.click()
    expect(page.locator(".cited")).to_contain_text("return a + b")
    assert_accessible(page)

    page.get_by_role("link", name="Back to the answer").click()
    page.get_by_label("Ask more").fill("And nowhere else?")
    button(page, "Ask").click()
    expect(page.locator("#answer-2")).to_contain_text("And nowhere else?")
    assert_accessible(page)

    page.get_by_label("Ask more").fill("Add subtract")
    button(page, "Start a coding task from this answer").click()
    expect(page.locator("h1")).to_contain_text("Add subtract")
    expect(page.locator("#phase")).to_have_text("Waiting for approval")


def test_a_yes_begun_before_the_question_grants_nothing_and_the_button_does(page, visit, running):
    release, team = threading.Event(), one_item()
    running.model.script = lambda request: release.wait(120) and team(request).but(usage=(9000, 9))
    task = running.api.post("/api/task", task="Add subtract", max_tokens=10_000)["task_id"]
    visit(f"/tasks/{task}/")
    page.get_by_label("Steer the agent").press_sequentially("ye")
    release.set()
    grant = page.get_by_role("button", name="Grant another")
    expect(grant).to_be_visible()
    page.get_by_label("Steer the agent").press_sequentially("s")
    button(page, "Send").click()
    expect(page.get_by_text("still waits, and nothing was agreed to")).to_be_visible()
    assert_accessible(page)

    grant.click()
    assert running.api.settle(task)["usage"]["max_tokens"] >= 20_000
    page.reload()
    page.get_by_label("Steer the agent").press_sequentially("yes")
    button(page, "Send").click()
    expect(page.locator(".events").get_by_text("Resumed the task: Grant")).to_have_count(2)


GIVE_FILE = """(target, [type, name, bytes]) => {
  const files = new DataTransfer();
  files.items.add(new File([new Uint8Array(bytes)], name));
  const options = { bubbles: true, cancelable: true, clipboardData: files, dataTransfer: files };
  target.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
}"""


def test_files_are_pasted_dropped_or_chosen_and_a_refusal_loses_nothing(page, visit, running):
    visit("/")
    page.wait_for_load_state()
    box = page.get_by_label("What should the agents do?")
    box.fill("Add subtract")
    box.evaluate(GIVE_FILE, ["paste", f"{MARKUP}.png", list(image_bytes())])
    page.locator("h1").evaluate(GIVE_FILE, ["drop", "a.zip", list(b"PK\0\0")])
    with page.expect_file_chooser() as chooser:
        button(page, "Attach files").press("Enter")
    log = b"a line of a log that no other body has room for\n" * 60_000
    chooser.value.set_files({"name": "build.log", "mimeType": "text/plain", "buffer": log})

    button(page, "Send").click()
    expect(page.get_by_role("alert")).to_contain_text("a.zip is neither text nor")
    expect(box).to_have_value("Add subtract")
    expect(page.locator(".chips > li")).to_have_count(3)
    assert_accessible(page)
    button(page, "Remove a.zip").press("Enter")
    box.press("Control+Enter")
    expect(page.locator("#task-side")).to_contain_text("build.log 60,000 lines")
    expect(page.locator("#task-side img")).to_have_js_property("naturalWidth", 40)

    running.api.settle(int(page.url.split("/")[-2]))
    page.reload()
    comment = page.get_by_label("Comment", exact=True)
    comment.fill("Make it blue")
    with page.expect_file_chooser() as chooser:
        page.locator("#decision").get_by_role("button", name="Attach files").click()
    blue = {"name": "blue.png", "mimeType": "image/png", "buffer": image_bytes("blue")}
    chooser.value.set_files(blue)
    button(page, "Request changes").click()
    expect(page.locator("#task-side").get_by_role("link", name="blue.png")).to_be_visible()
    expect(page.locator(".chips > li")).to_have_count(0)
    running.api.settle(int(page.url.split("/")[-2]))
    assert ["red", "blue"] in [colors_of(each.images) for each in running.model.requests]


def test_a_page_whose_reader_loses_access_says_so(browser, running):
    task, _ = at_a_gate(running)
    running.add_user("leaver", "viewer")
    [leaver] = [
        u for u in running.api.get("/api/v1/users/")["results"] if u["username"] == "leaver"
    ]

    def change(**access):
        running.api.http.patch(f"/api/v1/users/{leaver['id']}/", json=access).raise_for_status()

    with browser.new_page() as page:  # Not the fixture's: the browser logs each refusal.
        page.goto(f"{running.url}/tasks/{task}/")
        page.get_by_label("Username").fill("leaver")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.locator("#connection")).to_have_text("Live")
        change(role="none")
        expect(page.locator("#no-access")).to_contain_text("You no longer have access")
        expect(page.locator("#connection")).to_have_text("Disconnected")

        page.get_by_role("link", name="Go to your tasks").click()
        expect(page.get_by_role("heading", name="Tasks")).to_be_visible()
        change(is_active=False)
        expect(page.locator("#no-access")).to_contain_text("You are signed out")
