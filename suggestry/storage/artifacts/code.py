"""The code in a fingerprint: a module, the first-party modules that it imports, and the libraries that they import."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from importlib.util import resolve_name
from pathlib import Path

from suggestry.core.hashing import hash_value

_distributions = cache(metadata.packages_distributions)
_change_times: dict[Path, int | None] = {}
"""When each file that has been hashed had last changed, and likewise the folder of installed libraries."""


@cache
def hash_code(*modules: str) -> str:
    """Hash imported modules, and whatever they import from their own source trees at any depth, with their libraries.

    The answer holds for the life of the process, as the imported code does.
    """
    sources: dict[str, str] = {}
    packages: set[str] = set()
    pending = [(module, _root(module)) for module in modules]
    while pending:
        module, root = pending.pop()
        if module not in sources and (path := _find(module, root)):
            sources[module], imported = _read(module, path)
            packages.update(name.partition(".")[0] for name in imported)
            pending += [(name, root) for name in imported if _is_first_party(name, module, root)]
            pending += [(name, _root("suggestry.core.errors")) for name in imported if name.startswith("suggestry.")]
    libraries = packages - {name.partition(".")[0] for name in sources} - sys.stdlib_module_names
    return hash_value([sources, {name: _versions(name) for name in sorted(libraries)}])


def forget_changed_code() -> None:
    """Hash the code again if any of it has changed. This is for a process that plans work for newer processes."""
    before = _change_times.copy()
    if (now := {path: _change_time(path) for path in before}) != before:
        _change_times.update(now)
        forget_code()


def forget_code() -> None:
    for cached in (hash_code, _read, _versions, _distributions):
        cached.cache_clear()


def _watch(path: Path) -> None:
    _change_times.setdefault(path, _change_time(path))


def _change_time(path: Path) -> int | None:
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return None


def _root(module: str) -> Path:
    """The folder on `sys.path` that a module came from."""
    path = Path(sys.modules[module].__file__ or "")
    return path.parents[module.count(".") + (path.stem == "__init__")]


def _is_first_party(name: str, importer: str, root: Path) -> bool:
    """Whether a module counts as source. Among installed packages, only the importer's own package does."""
    installed = root.name in ("site-packages", "dist-packages")
    return not installed or name.partition(".")[0] == importer.partition(".")[0]


def _find(module: str, root: Path) -> Path | None:
    base = root.joinpath(*module.split("."))
    return next((path for path in (base / "__init__.py", base.with_suffix(".py")) if path.is_file()), None)


@cache
def _read(module: str, path: Path) -> tuple[str, list[str]]:
    """A source file's hash, and every name in it that may be a module."""
    _watch(path)
    source = path.read_bytes()
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    return hash_value(source.hex()), list(_imports(ast.parse(source), package))


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for statement in ast.walk(tree):
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            origin = resolve_name("." * statement.level + (statement.module or ""), package)
            yield origin
            yield from (f"{origin}.{alias.name}" for alias in statement.names)


@cache
def _versions(package: str) -> dict[str, str]:
    """The version of each installed distribution that holds a top-level package."""
    _watch(Path(sysconfig.get_path("purelib")))
    return {name: metadata.version(name) for name in _distributions().get(package, ())}
