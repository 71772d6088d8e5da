"""A Celery broker backed by a database table, so that the embedded mode needs no external service."""

from queue import Empty
from typing import Any

from django import db
from kombu.transport import virtual
from kombu.utils import json

from rubricator.jobs.models import Message


class Channel(virtual.Channel):
    def _put(self, queue: str, message: Any, **_: Any) -> None:
        Message.objects.create(queue=queue, body=json.dumps(message))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        while message := Message.objects.filter(queue=queue).order_by("pk").first():
            # A message belongs to the worker whose DELETE removed it.
            if message.delete()[0]:
                return json.loads(message.body)
        raise Empty

    def _size(self, queue: str) -> int:
        return Message.objects.filter(queue=queue).count()

    def _purge(self, queue: str) -> int:
        return Message.objects.filter(queue=queue).delete()[0]


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "table"
    polling_interval = 0.05
    connection_errors: Any = (*virtual.Transport.connection_errors, db.OperationalError, db.InterfaceError)

    def close_connection(self, connection: Any) -> None:
        super().close_connection(connection)
        if not db.connection.in_atomic_block:
            db.close_old_connections()
