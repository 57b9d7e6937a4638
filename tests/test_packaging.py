"""A wheel holds only what pyproject.toml lists, so the list must match the folders."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
# Each source file, with the package that holds it.
FILES = {
    path: ".".join((package, *path.parent.relative_to(ROOT / folder).parts))
    for package, folder in SETUP["package-dir"].items()
    for path in (ROOT / folder).rglob("[!.]*")
    if path.is_file() and "__pycache__" not in path.parts
}


def test_every_package_folder_is_listed():
    assert sorted(SETUP["packages"]) == sorted(set(FILES.values()))


def test_every_top_level_package_is_installed():
    found = {path.parent.name for path in ROOT.glob("*/__init__.py")}
    assert found - set(SETUP["package-dir"].values()) == {"benchmarks"}


def test_every_other_file_is_package_data():
    left_out = [
        path
        for path, package in FILES.items()
        if not any(map(path.match, ["*.py", *SETUP["package-data"].get(package, [])]))
    ]
    assert left_out == []
