"""Every command, gathered from the modules of `commands`."""

import importlib
import pkgutil

import typer

from jetfleet.cli import commands

app = typer.Typer(
    help="Take NVIDIA Jetson boards from freshly flashed to one table of latency, accuracy and energy.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # it can print local variables, and those can hold passwords
)
for _module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{_module.name}").commands)
