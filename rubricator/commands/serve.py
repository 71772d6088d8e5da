"""Commands that run the web server and the workers."""

import logging
from pkgutil import resolve_name
lazy from importlib.metadata import version

import click
lazy from django.conf import settings
lazy from django.db import connection

from rubricator import startup
from rubricator.logging_config import enable_info_logging
lazy from rubricator.accounts.lockout import check_proxy
lazy from rubricator.accounts.selectors import has_administrator
lazy from rubricator.accounts.services import create_link
lazy from rubricator.jobs import supervisor
lazy from rubricator.jobs.pool import get_default_worker_count
lazy from rubricator.jobs.worker import run_workers
lazy from rubricator.maintenance import schedule_maintenance
lazy from rubricator.web.server import create_server, get_site_url

logger = logging.getLogger(__name__)

# Hooks into the apps, which this package must not import.
CACHE_WARMER = "review.cache_warmer:run_cache_warmer"
DEMO_LOADER = "review.commands.demo:load_demo_collections"


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free port.")
@click.option("--demo", is_flag=True, help="Load and train two small collections, once.")
@click.option("--workers", type=click.IntRange(0), help="By default one for each core, up to 4.")
def serve_site(host: str, port: int, demo: bool, workers: int | None) -> None:
    """Serve the site, with its workers."""
    enable_info_logging()
    startup.initialize_process()

    try:
        server = create_server(host, port)
    except (OSError, ValueError) as error:
        raise click.ClickException(f"Cannot listen on {host}, port {port}: {error}. Try another --port.") from None
    port = getattr(server, "effective_port", port)
    worker_count = get_default_worker_count() if workers is None else workers
    startup.exit_on_sigterm(0)
    _log_start(f"on {host}, port {port}, with {worker_count} workers of its own")
    _log_proxy_warnings()

    with supervisor.supervise_workers(worker_count), schedule_maintenance():
        if demo:
            resolve_name(DEMO_LOADER)()
        with resolve_name(CACHE_WARMER)():
            site_url = get_site_url(host, port)
            click.echo(f"Rubricator is at {site_url}/ and keeps its data in {_describe_data_location()}")
            if not has_administrator():
                link = site_url + create_link(None)
                click.echo(f"Open this one-time link to create the administrator:\n\n    {link}\n")
            server.run()
    logger.info("The site has stopped")


@click.command("worker")
@click.option("--processes", type=click.IntRange(1), help="By default one for each core, up to 4.")
@click.option("--supervised", is_flag=True, hidden=True)
def run_worker(processes: int | None, supervised: bool) -> None:
    """Run imports, training and other long work until stopped."""
    if not supervised:  # a supervised worker logs no more than its parent command
        enable_info_logging()
    startup.initialize_process()
    if not supervised:
        _log_start("as a worker")
    run_workers(processes or get_default_worker_count(), supervised=supervised)


def _describe_data_location() -> str:
    if connection.vendor == "sqlite":
        return str(settings.DATA_DIRECTORY)
    return f"the PostgreSQL database {connection.settings_dict['NAME']}"


def _log_start(description: str) -> None:
    broker = "Redis" if settings.BROKER_URL else "a table"
    logger.info(
        "Rubricator %s is starting %s; data in %s; broker: %s",
        version("rubricator"),
        description,
        _describe_data_location(),
        broker,
    )


def _log_proxy_warnings() -> None:
    for warning in check_proxy():
        logger.warning("%s %s", warning.msg, warning.hint)
