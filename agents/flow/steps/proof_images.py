"""Binding the images that a coder left as proof to the change that it hands in."""

import os

from agents.actions.attachments import attach, store_files
from agents.adapters.attachments.proof import proof_images_in
from agents.adapters.files.places import PROOF_FOLDER
from agents.disk import remove
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Attachment


def final_transaction_with_proof(step: StepContext, env: TaskEnvironment) -> None:
    """Begin the step's last transaction, which moves the images from the workspace to the change.

    The folder is emptied, so that no image passes for one of a later attempt or item.
    """
    folder = env.workspace.files / PROOF_FOLDER
    # A folder of that name that people have committed is theirs.
    if not os.path.lexists(folder) or env.clone.run("ls-tree", step.cursor.parent, PROOF_FOLDER):
        step.final_transaction()
        return
    images, left_out = proof_images_in(env.workspace.files, step.clean)
    store_files(images)
    step.final_writes.enter_context(env.changing_files())
    remove(folder)
    task = step.final_transaction(env.saving_files())
    tree = step.cursor.change.tree
    rows = attach(task, images, Attachment.Origin.PROOF)
    step.cursor = step.cursor.with_change(
        proof_images=[row.as_image() | {"tree": tree} for row in rows]
    )
    if left_out:
        step.warn(left_out)
