"""The Celery application. `hearth up` runs a worker for it when Redis is set."""

from pathlib import Path

from celery import Celery, signals
from django.conf import settings
from django.db import Error, connection

from chatapp.base import outages, shared_redis
from chatapp.base.jobs import execution, schedule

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
    # The times are in the database, so beat needs no file, and a tick that is lost costs nothing.
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        "plan": {
            "task": "hearth.plan",
            "schedule": schedule.TICK_SECONDS,
            "options": {"expires": 6 * schedule.TICK_SECONDS},
        }
    },
)


@app.task(name="hearth.run_job")  # type: ignore[untyped-decorator]
def run_job(job_id: int) -> None:
    try:
        execution.execute(job_id)
    finally:
        connection.close()


@app.task(name="hearth.plan")  # type: ignore[untyped-decorator]
def plan() -> None:
    try:
        schedule.plan()
    except Error as error:
        if not outages.is_waited_out(error):  # which the next tick makes up for
            raise
    finally:
        connection.close()


def is_queue_empty() -> bool:
    return not shared_redis.client().exists(app.conf.task_default_queue)


def work(pulse: Path | None = None) -> None:
    if pulse:
        signals.heartbeat_sent.connect(lambda **_: pulse.touch(), weak=False)
    alone = {"without_mingle": True, "without_gossip": True, "without_heartbeat": not pulse}
    app.Worker(quiet=True, heartbeat_interval=schedule.TICK_SECONDS, **alone).start()


def keep_time(pulse: Path | None) -> None:
    if pulse:
        signals.after_task_publish.connect(lambda **_: pulse.touch(), weak=False)
    app.Beat(quiet=True).run()
