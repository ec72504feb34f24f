"""Each first-party plugin builds, and loads with only the core and what it declares."""

import ast
import json
import subprocess
import sys
import tomllib
import zipfile
from collections import defaultdict
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from senone.plugins.registry import known_plugins

ROOT = Path(__file__).parents[1]
CORE, PLUGINS = ROOT / "core", sorted(path.parent for path in ROOT.glob("plugins/*/pyproject.toml"))
BROUGHT_BY_PLUGINS = {"torch", "sentencepiece"}
"""What `senone.neural` may import."""
LOAD_EACH = """
import importlib.util, json, multiprocessing, pkgutil, sys, traceback
shared, wheels = json.loads(sys.argv[1])
sys.path += shared

def load(wheel):
    sys.path.append(wheel)
    from senone.plugins import installed
    provided = {}
    try:
        for module in pkgutil.walk_packages([wheel]):
            if not module.name.endswith((".accelerated", "cuda_viterbi.kernel")):  # Of extras.
                importlib.import_module(module.name)
        for own in (entry.registration for entry in installed().entries):
            pkgutil.resolve_name(own.factory)
            provided[own.kind] = sorted([*provided.get(own.kind, []), own.name])
    except Exception:
        return traceback.format_exc()
    return installed().failures or provided

import senone.plugins, numba
if importlib.util.find_spec("torch"):
    import torch
with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
    print(json.dumps(pool.map(load, wheels, 1)))
"""
"""Each plugin gets a fork of its own, so that the libraries are imported only once."""


def declared(project, with_extras=False):
    table = tomllib.loads((project / "pyproject.toml").read_text())["project"]
    extras = table.get("optional-dependencies", {}).values() if with_extras else ()
    needs = (Requirement(need) for own in (table["dependencies"], *extras) for need in own)
    return frozenset(canonicalize_name(need.name) for need in needs) - {"senone"}


def with_their_dependencies(names):
    found, waiting = set(), [*map(Requirement, names)]
    while waiting:
        need = waiting.pop()
        for extra in ("", *need.extras):
            if (key := (canonicalize_name(need.name), extra)) not in found:
                found.add(key)
                further = map(Requirement, distribution(need.name).requires or ())
                waiting += [
                    x for x in further if not x.marker or x.marker.evaluate({"extra": extra})
                ]
    return {name for name, _ in found}


def link_libraries(names, folder):
    folder.mkdir()
    libraries = map(distribution, with_their_dependencies(names))
    tops = {f.parts[0]: own for own in libraries for f in own.files if f.parts[0] != ".."}
    for top, library in tops.items():
        (folder / top).symlink_to(library.locate_file(top))
    return str(folder)


def unpack_wheel(project, folder):
    (wheel,) = WheelBuilder(str(project)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / project.name)
    return str(folder / project.name)


@pytest.fixture(scope="module")
def loaded_alone(tmp_path_factory):
    """What each plugin's wheel provides, or why it does not load."""
    folder, alike, results = tmp_path_factory.mktemp("wheels"), defaultdict(list), {}
    core = unpack_wheel(CORE, folder)
    for plugin in PLUGINS:
        alike[declared(plugin) | declared(CORE)].append(plugin)
    for number, (needs, plugins) in enumerate(alike.items()):
        shared = core, link_libraries(needs, folder / f"libraries-{number}")
        paths = json.dumps([shared, [unpack_wheel(plugin, folder) for plugin in plugins]])
        printed = subprocess.check_output([sys.executable, "-I", "-S", "-c", LOAD_EACH, paths])
        results |= zip(plugins, json.loads(printed), strict=True)
    return results


@pytest.mark.parametrize("plugin", PLUGINS, ids=lambda path: path.name)
def test_a_plugins_wheel_loads_with_the_core_alone(plugin, loaded_alone):
    (known,) = (own for own in known_plugins() if own.name == plugin.name)
    assert loaded_alone[plugin] == known.provides


def imported_by(path):
    """Within functions too, which loading does not reach."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.fixture(scope="module")
def homes():
    return {module: canonicalize_name(own[0]) for module, own in packages_distributions().items()}


@pytest.mark.parametrize("project", [CORE, *PLUGINS], ids=lambda path: path.name)
def test_what_a_package_imports_is_declared(project, homes):
    (package,) = (path.parent for path in project.glob("senone*/__init__.py"))
    allowed, undeclared = declared(CORE, project == CORE) | declared(project, True), set()
    for path in package.rglob("*.py"):
        modules = {*imported_by(path)} - {"senone", package.name, *sys.stdlib_module_names}
        lent = BROUGHT_BY_PLUGINS if path.parent == CORE / "senone/neural" else set()
        undeclared |= {homes.get(module, module) for module in modules} - allowed - lent
    assert not undeclared
