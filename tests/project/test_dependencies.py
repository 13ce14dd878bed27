import re
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.helpers.site import PROJECT


def test_every_library_that_the_source_imports_is_declared():
    settings = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    project, packages = settings["project"], settings["tool"]["importlinter"]["root_packages"]
    groups = [[project["name"]], project["dependencies"], *project["optional-dependencies"].values()]
    declared = {canonicalize_name(Requirement(each).name) for group in groups for each in group}
    source = "\n".join(path.read_text() for package in packages for path in (PROJECT / package).rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from (?=\S+ import )|import )(\w+)", source, re.MULTILINE))
    libraries = {module: names for module, names in packages_distributions().items() if module in imported}
    assert {
        module for module, names in libraries.items() if declared.isdisjoint(map(canonicalize_name, names))
    } == set()
