"""The Celery application. It carries only wake-up messages: all job state is in the database."""

import os

from celery import Celery
from django.conf import settings

WAKE_UP_TASK = "rubricator.work"

# These variables override Celery's configuration, so values meant for another application would redirect messages.
for _name in [name for name in os.environ if name.startswith("CELERY_")]:
    del os.environ[_name]

# Celery's Django fixup serves forked pools, and would put the working directory first on sys.path.
app = Celery("rubricator", fixups=[])
app.conf.update(
    broker_url=settings.BROKER_URL or "table://database",
    broker_transport=None if settings.BROKER_URL else "rubricator.jobs.broker:Transport",
    broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 10, "max_retries": 0},
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_acks_late=True,  # so a busy worker reserves no message that an idle one could take
    task_default_queue="rubricator",
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
)
