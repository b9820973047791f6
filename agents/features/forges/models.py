from datetime import timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone

from agents.models.fields import JSONText

CLAIM_DURATION = timedelta(seconds=30)  # After this, a dead worker's job is due again.


class ForgeAccount(models.Model):
    """An account whose labels and reviews count as a user's. Kept by id: logins change hands."""

    forge = models.CharField(max_length=300, help_text="Its web address.")
    account_id = models.PositiveBigIntegerField("account id")
    login = models.CharField(max_length=200, blank=True, help_text="As it was when linked.")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="+")
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        app_label = "agents"
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["forge", "account_id"], name="one_user_per_account")
        ]

    def __str__(self) -> str:
        return f"{self.login or 'Account'} ({self.account_id}) on {self.forge}"


class ForgeJob(models.Model):
    """Work that calls the forge, and so is stored first and done outside any transaction."""

    due = models.DateTimeField(null=True, default=timezone.now, db_index=True)  # None once done.
    attempts = models.PositiveIntegerField(default=0)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    def claim(self) -> bool:
        """Claim the job, or extend the claim. False if another worker has claimed it since."""
        unclaimed = type(self)._default_manager.filter(pk=self.pk, due=self.due)
        self.due = timezone.now() + CLAIM_DURATION
        return bool(unclaimed.update(due=self.due, attempts=self.attempts))


class PullRequest(ForgeJob):
    """A pull or merge request. It belongs to a branch, so follow-ups on that branch share it."""

    class State(models.TextChoices):
        PENDING = "pending"
        OPENED = "opened"
        FAILED = "failed"

    class Ending(models.TextChoices):
        CLOSED = "closed"
        MERGED = "merged"

    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="+")
    repository = models.ForeignKey("Repository", on_delete=models.CASCADE, related_name="+")
    branch = models.CharField(max_length=200)
    head = models.CharField(max_length=64, help_text="The last commit that its body describes.")
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    ending = models.CharField(max_length=10, choices=Ending, blank=True)  # As last seen.
    number = models.PositiveBigIntegerField(null=True)
    url = models.CharField(max_length=1000, blank=True)
    problem = models.TextField(blank=True)

    class Meta:
        app_label = "agents"
        constraints = [
            models.UniqueConstraint(fields=["repository", "branch"], name="one_pull_per_branch")
        ]

    def __str__(self) -> str:
        return self.url or f"Pull request for {self.branch}"

    @property
    def may_be_asked_for(self) -> bool:
        """Whether a person can ask again: opening it has failed, or it was closed unmerged."""
        return self.state == self.State.FAILED or self.ending == self.Ending.CLOSED


class ReviewedPullRequest(ForgeJob):
    """A person's pull request that is reviewed on each push, and what the forge shows of that."""

    repository = models.ForeignKey("Repository", on_delete=models.CASCADE, related_name="+")
    number = models.PositiveBigIntegerField()
    task = models.ForeignKey("Task", on_delete=models.CASCADE, related_name="+")  # The latest.
    branch = models.CharField(max_length=200, blank=True)
    fork = models.CharField(max_length=300, blank=True, help_text="Its id in the forge's API.")

    comment_key = models.CharField(max_length=32, blank=True, help_text="Hidden in our comment.")
    comment_id = models.PositiveBigIntegerField(null=True)
    pending_commit = models.CharField(max_length=64, blank=True, help_text="Its status is open.")
    # What was last published: the task, its last event (0 while it ran), and a digest of the text.
    shown_task = models.PositiveBigIntegerField(default=0)
    shown_seq = models.PositiveIntegerField(default=0)
    shown_digest = models.CharField(max_length=64, blank=True)

    class Meta:
        app_label = "agents"
        constraints = [
            models.UniqueConstraint(fields=["repository", "number"], name="one_comment_per_pull")
        ]

    def __str__(self) -> str:
        return f"Reviews of pull request {self.number}"


class ForgeDelivery(ForgeJob):
    """A correctly signed delivery of a webhook, and its outcome."""

    class Outcome(models.TextChoices):
        WAITING = "waiting"
        STARTED = "started", "Started a task"
        IGNORED = "ignored"
        FAILED = "failed"

    forge = models.CharField(max_length=300)
    delivery_id = models.CharField(max_length=200, blank=True)
    fingerprint = models.CharField(max_length=64)
    repeats = models.PositiveIntegerField(default=0, help_text="Later deliveries of the same news.")
    event = models.CharField(max_length=200, blank=True)
    kind = models.CharField(max_length=10, blank=True)
    project_url = models.CharField("project", max_length=500, blank=True)
    sender_id = models.PositiveBigIntegerField(default=0)
    sender_login = models.CharField("sender", max_length=200, blank=True)
    number = models.PositiveBigIntegerField(default=0)
    branch = models.CharField(max_length=200, blank=True)
    commit = models.CharField(max_length=64, blank=True)
    subject_id = models.PositiveBigIntegerField(default=0)

    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.WAITING)
    reason = models.TextField(blank=True)
    task = models.ForeignKey("Task", null=True, on_delete=models.SET_NULL, related_name="+")
    quotations = JSONText(default=list, help_text="The review or the log, for the task.")

    class Meta:
        app_label = "agents"
        ordering = ["-id"]
        verbose_name_plural = "forge deliveries"
        constraints = [
            models.UniqueConstraint(fields=["forge", "fingerprint"], name="news_is_heard_once"),
            models.UniqueConstraint(
                fields=["forge", "delivery_id"],
                condition=~models.Q(delivery_id=""),
                name="a_delivery_is_heard_once",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.event or 'Delivery'} from {self.project_url or self.forge}"

    def alike(self) -> models.QuerySet["ForgeDelivery"]:
        """Deliveries of this kind about the same commit or, if it names none, the same number."""
        same = ("forge", "project_url", "kind", "commit" if self.commit else "number")
        return ForgeDelivery.objects.filter(**{name: getattr(self, name) for name in same})
