"""A person with a clone of their own, who pushes to the same origin as Daedalus."""

from tests.support.repositories import commit_files, git


class Colleague:
    def __init__(self, origin):
        self.clone = origin.with_name("colleague")
        if not self.clone.exists():
            git(origin, "clone", "--quiet", "--branch=main", origin, self.clone)

    def push(self, branch, files, message="Theirs"):
        git(self.clone, "fetch", "--quiet", "origin", branch)
        git(self.clone, "checkout", "--quiet", "--detach", "FETCH_HEAD")
        commit = commit_files(self.clone, files, message)
        git(self.clone, "push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")
        return commit


def history(repository, branch):
    """The subjects of the commits made on the branch, oldest first."""
    listing = ("log", "--reverse", "--first-parent", "--format=%s")
    return git(repository, *listing, f"main..{branch}").splitlines()
