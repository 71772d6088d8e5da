from django.apps import AppConfig
from django.db.backends.signals import connection_created

from rubricator.db.sqlite_lock import install_write_lock


class JobsConfig(AppConfig):
    name = "rubricator.jobs"

    def ready(self) -> None:
        connection_created.connect(install_write_lock)
