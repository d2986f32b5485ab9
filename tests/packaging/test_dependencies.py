"""A user's environment holds only what is declared, where ours also holds the checks' tools."""

import ast
import sys
import tomllib
from collections import defaultdict
from importlib.metadata import distributions, packages_distributions, requires
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bootstrap import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = [Path(folder) for folder in PYPROJECT["tool"]["scikit-build"]["wheel"]["packages"]]
EXTRAS = chain(*PYPROJECT["project"]["optional-dependencies"].values())
DECLARED = [Requirement(line) for line in [*PYPROJECT["project"]["dependencies"], *EXTRAS]]


def imported_modules():
    for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_everything_imported_is_declared():
    declared = {canonicalize_name(requirement.name) for requirement in DECLARED}
    ours = {package.name for package in PACKAGES}
    foreign = {name.partition(".")[0] for name in imported_modules()} - ours
    providers = packages_distributions()
    assert not [
        module
        for module in foreign - sys.stdlib_module_names
        if declared.isdisjoint(map(canonicalize_name, providers.get(module, [])))
    ]


def test_everything_that_is_installed_is_pinned_within_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pairs = [line.split("==") for line in lines if not line.startswith("#")]
    pins = {canonicalize_name(name): version for name, version in pairs}
    tools = [line for group in PYPROJECT["dependency-groups"].values() for line in group]
    waiting, seen = [*DECLARED, *map(Requirement, tools)], set()
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        assert name in pins
        assert pins[name] in requirement.specifier, requirement
        if name not in seen and name != "torch":  # whose needs differ from build to build
            seen.add(name)
            needs = map(Requirement, requires(name) or [])
            waiting += [need for need in needs if not need.marker]


def test_no_two_dependencies_install_the_same_module():
    """PyPI's ninja, for one, overwrites django-ninja. Parts of a namespace may share a file."""
    owners, contents = defaultdict(set), defaultdict(set)
    for distribution in distributions():
        name = distribution.name
        for file in distribution.files or []:
            if file.suffix == ".py":
                owners[str(file)].add(name)
                contents[str(file)].add(file.hash.value if file.hash else name)
    assert not {file: names for file, names in owners.items() if len(contents[file]) > 1}
