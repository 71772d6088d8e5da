"""Imported at startup by every process with this directory on `PYTHONPATH`. See `tests.faults.breakpoints`."""

import django

_setup = django.setup


def _setup_with_breakpoints(*arguments, **options):
    from tests.faults.breakpoints import install_breakpoints

    _setup(*arguments, **options)
    django.setup = _setup
    install_breakpoints()


django.setup = _setup_with_breakpoints
