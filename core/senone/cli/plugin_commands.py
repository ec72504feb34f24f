"""The arguments of `senone plugins`. Each command imports its work only when it runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .arguments import Json

app = typer.Typer(help="See, install and write plugins.", no_args_is_help=True)


@app.command("list")
def list_plugins(as_json: Json = False) -> None:
    """List the installed components, and the plugins that could be installed."""
    from . import listing

    listing.list_plugins(as_json)


@app.command("show")
def show_plugin(
    name: Annotated[str, Argument(help="A plugin or a component.")], as_json: Json = False
) -> None:
    """Describe components and their options."""
    from . import listing

    listing.show(name, as_json)


@app.command("new")
def new_plugin(
    kind: Annotated[
        str, Argument(help="frontend, model, loss, optimizer, parallelizer or decoder.")
    ],
    name: Annotated[str, Argument(help="What specs will call it.")],
) -> None:
    """Write a working plugin with tests, in senone-NAME/."""
    from . import extending

    extending.new(kind, name)


@app.command("install")
def install_plugin(
    plugin: Annotated[str, Argument(help="A name in the registry, a path or a git URL.")],
    registry: Annotated[Path | None, Option(help="Another registry file.")] = None,
    editable: Annotated[
        bool, Option("--editable", "-e", help="Follow edits to its folder.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Install a plugin with pip or uv, after showing the command."""
    from . import extending

    extending.install(plugin, registry, editable, yes)
