"""The Python names and arguments of a release, as griffe reads them."""

import json
import re

import griffe

from tests.releases.interface import PACKAGES
from tests.support.processes import ROOT

# A constant may change its value. Whether it still means the same is for the other tests.
_HARMLESS = {griffe.BreakageKind.ATTRIBUTE_CHANGED_VALUE}
_NOT_KEPT = {"docstring", "git_info", "source_link"}


def load(root=ROOT):
    loader = griffe.GriffeLoader(search_paths=[root], allow_inspection=False)
    return {name: loader.load(name, try_relative_path=False) for name in PACKAGES}


def public_modules():
    """As the docs list them. The first release had no list, so all of it is public."""
    page = ROOT / "docs/compatibility.md"
    if not page.exists():
        return None
    section = page.read_text().partition("## Public modules")[2].partition("\n## ")[0]
    return re.findall(rf"`((?:{'|'.join(PACKAGES)})\.[\w.]+)`", section)


def record():
    def portable(node):
        if "filepath" in node:
            node["filepath"] = node["filepath"].removeprefix(f"{ROOT}/")
        return {name: value for name, value in node.items() if name not in _NOT_KEPT}

    packages = {name: json.loads(m.as_json(), object_hook=portable) for name, m in load().items()}
    return {"public": public_modules(), "packages": packages}


def breaks(recorded, packages):
    released = griffe.ModulesCollection()
    for name, dump in recorded["packages"].items():
        released[name] = griffe.Module.from_json(json.dumps(dump))
    for path in recorded["public"] or PACKAGES:
        name, _, rest = path.partition(".")
        old, new = released[name], packages[name]
        if rest:
            old, new = old[rest], new[rest]
            _hide_submodules(old)
        for breakage in griffe.find_breaking_changes(old, new):
            if breakage.kind not in _HARMLESS:
                yield f"{breakage.obj.path}: {breakage.kind.value}"


def _hide_submodules(module):
    """Listing a package does not list the modules in it."""
    for name, member in list(module.members.items()):
        if not member.is_alias and member.is_module:
            del module.members[name]
