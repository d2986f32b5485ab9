from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from chatapp.base.jobs.models import Job
from chatapp.monitoring import upkeep
from chatapp.web.panel.pages import ReadOnlyAdmin


@admin.register(Job)
class FailedJobAdmin(ReadOnlyAdmin):
    title = "Failed jobs"
    icon = "running_with_errors"
    position = 80
    intro = "Background work that failed on each of its tries. The log has the details."
    fields = list_display = ["name", "created_at", "tries", "cause"]
    list_display_links = None
    actions = ["try_again", "discard"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        return upkeep.failed_jobs().order_by("-created_at")

    @admin.display
    def cause(self, job: Job) -> str:
        """Only the error's type, since its message may quote a chat."""
        return job.error.partition("(")[0]

    @admin.action(description="Try again", permissions=["view"])
    def try_again(self, request: HttpRequest, jobs: QuerySet[Job]) -> None:
        jobs.update(tries=0, error="", due_at=timezone.now())
        upkeep.check_jobs()

    @admin.action(description="Discard", permissions=["view"])
    def discard(self, request: HttpRequest, jobs: QuerySet[Job]) -> None:
        jobs.delete()
        upkeep.check_jobs()
