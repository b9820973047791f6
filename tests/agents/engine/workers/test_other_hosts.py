"""What one host left in its own workspace folder, and what another has to do without."""

from concurrent.futures import ThreadPoolExecutor

from agents.actions.retention import apply_retention
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.workspace import Workspace
from agents.disk import remove
from agents.flow.table import Phase
from agents.models import Repository, Task
from agents.queries.targets import names_in
from tests.support.rows import a_task
from tests.support.team import one_item


def test_retention_frees_the_workspace_of_an_instance_that_ended_on_another_host(site):
    ended, running = (a_task(site.admin, phase) for phase in (Phase.COMPLETE, Phase.CODING))
    Repository.objects.update(is_throwaway=True)
    for task in (ended, running):
        task.workspace_directory.mkdir(parents=True)

    assert apply_retention().workspaces == 1
    assert not ended.workspace_directory.exists()
    assert running.workspace_directory.exists()


def test_a_repositorys_files_are_known_on_a_host_without_its_clone(site):
    task = site.work(site.submit(one_item()), until="plan")
    Repository.objects.update(url="https://git.example/calc", path="")
    repository = Task.objects.get(pk=task.pk).repository

    assert not repository.clone_directory.exists()
    assert "calc" in names_in(repository)


def test_a_host_that_froze_in_a_snapshot_holds_up_no_other_with_the_same_paths(site):
    task = site.work(site.submit(one_item()), until="code")
    clone, directory = PrivateClone(task.repository.store_directory), task.workspace_directory / "0"

    def on_a_new_disk():
        remove(directory)
        directory.mkdir(parents=True)
        workspace = Workspace(directory, clone, base=task.base_commit, parent=task.base_commit)
        workspace.bring_to("")
        return workspace

    with ThreadPoolExecutor() as threads, on_a_new_disk()._store._workspace_lock():
        assert threads.submit(on_a_new_disk().snapshot).result(timeout=20).tree
