"""Task handlers for the job tests. They record their execution as marker users, the simplest rows available."""

import errno

from django import db
from django.contrib.auth.models import User

from rubricator.core.exceptions import UserError
from rubricator.jobs.queue import Task
from rubricator.jobs.registry import register_task


@register_task("tests.jobs.create_marker", ["name"])
def create_marker(lease, name):
    with lease.final_transaction():
        User.objects.create(username=name)


@register_task("tests.jobs.add_step")
def add_step(lease):
    with lease.final_transaction():
        lease.add_steps([Task("tests.jobs.create_marker", {"name": "added"}, phase=1)])


@register_task("tests.jobs.raise_exception")
def raise_exception(lease):
    raise ValueError("test failure")


@register_task("tests.jobs.raise_once")
def raise_once(lease):
    if not lease.step.failures:
        raise ValueError("test failure")


@register_task("tests.jobs.raise_user_error")
def raise_user_error(lease):
    raise UserError("That cannot be.")


@register_task("tests.jobs.raise_disk_full")
def raise_disk_full(lease):
    raise OSError(errno.ENOSPC, "No space left on device")


@register_task("tests.jobs.raise_outage")
def raise_outage(lease):
    raise db.InterfaceError("connection already closed")


@register_task("tests.jobs.allocate_memory", ["kibibytes"])
def allocate_memory(lease, kibibytes):
    assert b"x" * (kibibytes << 10)
