"""The `compile` command, which fills Numba's on-disk cache."""

import click

lazy from review.precompile import precompile_kernels


@click.command("compile")
def compile_kernels() -> None:
    """Compile the numerical code now, after installing or upgrading, so that the first run does not wait for it."""
    precompile_kernels()
