"""Digests of this package's code, so that an output is built again when its code changes."""

import ast
import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from aml_pipeline.engine.fingerprints import file_digest, value_digest

_ROOT = Path(__file__).parents[1]
_PAGE_FILES = ("*.css", "templates/*")  # the modules of their folder read them


@dataclass(frozen=True)
class _Module:
    digest: str  # of what it does, without its comments, docstrings and layout
    imports: frozenset[str]  # only those of this package


@cache
def code_digest(*modules: str) -> str:
    """Covers the named modules and all of this package that they import, however indirectly."""
    return value_digest({name: _read(name).digest for name in reached_from(*modules)})


@cache
def package_digest() -> str:
    """Covers every byte of the package, so that two installs can be told apart."""
    patterns = ("*.py", *_PAGE_FILES)
    files = (path for pattern in patterns for path in _ROOT.rglob(pattern))
    return value_digest({path.relative_to(_ROOT).as_posix(): file_digest(path) for path in files})


def reached_from(*modules: str) -> set[str]:
    """Imports inside functions count too. Modules from outside this package are left out."""
    reached: set[str] = set()
    waiting = {name for name in modules if _source_file(name)}
    while waiting:
        reached |= waiting
        waiting = {imported for name in waiting for imported in _read(name).imports} - reached
    return reached


@cache
def _source_file(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package != _ROOT.name or not parts:
        return None
    place = _ROOT.joinpath(*parts)
    candidates = (place.with_suffix(".py"), place / "__init__.py")
    return next((path for path in candidates if path.is_file()), None)


@cache
def _read(module: str) -> _Module:
    path = _source_file(module)
    assert path
    tree, imports = ast.parse(path.read_bytes()), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            # What is imported from a package may itself be a module.
            imports |= {f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[1:] if ast.get_docstring(node) else node.body
    digest = hashlib.sha256(ast.dump(tree).encode())
    for pattern in _PAGE_FILES:
        for page_file in sorted(path.parent.glob(pattern)):
            digest.update(page_file.read_bytes())
    return _Module(digest.hexdigest(), frozenset(filter(_source_file, imports)))
