"""Writes sparsewire/_records.py, the typed classes of reports and machine information.

The build runs `generate_records.py PACKAGE_DIRECTORY` after it has linked the native module in that
directory. The classes come from the C++ field lists, so a new field needs no change in Python.
"""

import importlib
import sys
from pathlib import Path

HEADER = '''"""Reports and machine information. Generated from the C++ field lists; do not edit."""

from dataclasses import dataclass
from typing import NamedTuple
'''


def format_class(
    name: str, base_class: str, is_list_element: bool, attributes: list[tuple[str, str, str]]
) -> str:
    """Returns the source of a named tuple for a list element, or else of a frozen dataclass."""
    if is_list_element:
        lines = [f"class {name}(NamedTuple):"]
    else:
        lines = ["@dataclass(frozen=True)", f"class {name}({base_class}):"]
    lines += [f'    """The attributes of {name}.', ""]
    lines += [f"    {attribute}: {description}." for attribute, _, description in attributes]
    lines += ['    """', ""]
    lines += [f"    {attribute}: {annotation}" for attribute, annotation, _ in attributes]
    return "\n".join(lines) + "\n"


def write_records(package_directory: Path) -> None:
    # Importing the module outside its package avoids NumPy and SciPy, which a build may lack.
    sys.path.insert(0, str(package_directory))
    records = importlib.import_module("_native").describe_records()
    classes = [format_class(name, *record) for name, record in records.items()]
    path = package_directory / "_records.py"
    path.unlink(missing_ok=True)  # It may be a symbolic link, as the package's other files are.
    path.write_text("\n\n".join([HEADER, *classes]), encoding="utf-8")


if __name__ == "__main__":
    write_records(Path(sys.argv[1]))
