"""The Celery application. `hearth up` runs a worker for it when Redis is set."""

from celery import Celery
from django.conf import settings
from django.db import connection

from chatapp.jobs import execution

app = Celery("hearth", broker=settings.CONFIG.redis_url)
app.conf.update(
    task_default_queue="hearth",
    task_ignore_result=True,
    # Threads: a forked child has four seconds to start, and cannot use CUDA.
    worker_pool="threads",
    worker_concurrency=4,
    worker_prefetch_multiplier=1,
    worker_hijack_root_logger=False,
    worker_enable_remote_control=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
)


@app.task(name="hearth.run_job")  # type: ignore[untyped-decorator]
def run_job(job_id: int) -> None:
    try:
        execution.execute(job_id)
    finally:
        connection.close()


def work() -> None:
    app.Worker(quiet=True, without_mingle=True, without_gossip=True, without_heartbeat=True).start()
