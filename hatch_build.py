"""Makes the root distribution the union of the core and every first-party plugin."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class GatherPlugins(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        root = Path(self.root)
        files = [root / "core/pyproject.toml", *sorted(root.glob("plugins/*/pyproject.toml"))]
        core, *plugins = (tomllib.loads(file.read_text("utf-8"))["project"] for file in files)
        needs = {need for project in (core, *plugins) for need in project["dependencies"]}
        own = ("version", "requires-python", "scripts")
        metadata.update({key: core[key] for key in own})
        metadata["dependencies"] = sorted(needs - {"senone"})
        extras = (project.get("optional-dependencies", {}).items() for project in (core, *plugins))
        metadata["optional-dependencies"] = dict(item for items in extras for item in items)
        points = (plugin["entry-points"]["senone"].items() for plugin in plugins)
        metadata["entry-points"] = {"senone": dict(item for items in points for item in items)}
