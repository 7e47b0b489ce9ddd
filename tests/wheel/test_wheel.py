"""Tests the wheel that `./dev wheel` builds, in a new virtual environment."""

import subprocess
import venv
import zipfile
from pathlib import Path

from servers import ROOT, Server

SCRIPT = """
import sys, scipy.sparse, sparsewire
a = scipy.sparse.random_array((300, 300), density=0.03)
for engine in sparsewire, sparsewire.Client(sys.argv[1]):
    assert abs(engine.spgemm(a, a) - a @ a).max() < 1e-12
print(open("/proc/self/maps").read())
"""


def find_wheel():
    (wheel,) = (ROOT / "build/wheel").glob("*.whl")
    return wheel


def test_the_wheel_multiplies_with_its_bundled_libraries(tmp_path):
    venv.create(tmp_path, with_pip=True)
    python = [tmp_path / "bin/python", "-I"]
    subprocess.run([*python, "-m", "pip", "install", "--quiet", find_wheel()], check=True)
    with Server() as server:
        command = [*python, "-c", SCRIPT, server.address]
        mapped = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    for library in ("libgrpc", "libprotobuf", "libabsl", "libtbb", "libmetis"):
        paths = {Path(path) for path in mapped if library in path}
        assert paths, library
        assert all(path.is_relative_to(tmp_path) for path in paths), paths


def test_the_wheel_contains_type_information():
    names = zipfile.ZipFile(find_wheel()).namelist()
    assert {"sparsewire/py.typed", "sparsewire/_native.pyi", "sparsewire/_records.py"} <= set(names)
