"""The programs start on Debian's libraries, and another project builds on the installed package."""

import platform
import shutil
import subprocess

import pytest

from manual import RELEASE_COMMIT, read_snippets, replace_address
from servers import ROOT


def run_cmake(*arguments):
    subprocess.run(["cmake", *arguments], check=True)


@pytest.mark.parametrize("program", ["sparsewire", "sparsewire-server"])
def test_program_starts_with_the_system_cxx_library(program):
    """GCC 16's own libstdc++ may come first on the search path, and would hide a missing symbol."""
    directory = f"/usr/lib/{platform.machine()}-linux-gnu"
    libraries = f"{directory}/libstdc++.so.6 {directory}/libgcc_s.so.1"
    environment = {"LD_PRELOAD": libraries, "LD_BIND_NOW": "1"}
    subprocess.run([ROOT / "build/native/bin" / program, "--help"], env=environment, check=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved to another directory."""
    directory = tmp_path_factory.mktemp("install")
    run_cmake("--install", ROOT / "build/native", "--prefix", directory / "first")
    return (directory / "first").rename(directory / "moved")


def build_project(source_directory, prefix):
    build_directory = source_directory / "build"
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_EXE_LINKER_FLAGS=-static-libstdc++"]
    run_cmake("-S", source_directory, "-B", build_directory, "-G", "Ninja", *settings)
    run_cmake("--build", build_directory)
    return build_directory


def test_installed_package_multiplies(prefix, tmp_path, start_server, banded_matrix):
    assert not any(str(ROOT) in file.read_text() for file in prefix.rglob("*.cmake"))
    source_directory = shutil.copytree(ROOT / "tests/deploy/consumer", tmp_path / "consumer")
    program = build_project(source_directory, prefix) / "square"

    _, rpc, _ = start_server([prefix / "bin/sparsewire-server"])
    assert subprocess.check_output([program, banded_matrix, rpc], text=True) == "18444 18444\n"
    subprocess.run([prefix / "bin/sparsewire", "info", "--server", rpc], check=True)


def test_consumer_uses_the_documented_cmake_commands():
    (snippet,) = read_snippets("docs/cpp.md", "cmake")
    project_lines = (ROOT / "tests/deploy/consumer/CMakeLists.txt").read_text().splitlines()
    assert set(snippet.replace("(app", "(square").splitlines()) <= set(project_lines)


def read_released_client_program():
    """Returns the first snippet of api.md, with the later ones appended to its main()."""
    first, *later = read_snippets("docs/api.md", "cpp", RELEASE_COMMIT)
    (spmm,) = read_snippets("docs/spmm.md", "cpp", RELEASE_COMMIT)
    include, spmm_statements = spmm.split("\n", 1)
    blocks = [*later, "const std::vector<double> values(2 * 16, 1);" + spmm_statements]
    return "\n".join(
        [include, first.removesuffix("}\n"), *("{" + code + "}" for code in blocks), "}"]
    )


def test_released_cxx_snippets_build_and_run(prefix, tmp_path, start_server):
    _, rpc, _ = start_server([prefix / "bin/sparsewire-server"])
    sources = {
        "client": replace_address(read_released_client_program(), rpc),
        "library": "".join(read_snippets("docs/library.md", "cpp", RELEASE_COMMIT)),
    }
    (link_commands,) = read_snippets("docs/contributing.md", "cmake", RELEASE_COMMIT)
    project = "cmake_minimum_required(VERSION 4.4)\nproject(released LANGUAGES CXX)\n"
    for name, source in sources.items():
        (tmp_path / f"{name}.cc").write_text(source)
        project += f"add_executable({name} {name}.cc)\n" + link_commands.replace("(app", f"({name}")
    (tmp_path / "CMakeLists.txt").write_text(project)
    build_directory = build_project(tmp_path, prefix)
    for name in sources:
        assert "3 entries" in subprocess.check_output([build_directory / name], text=True)
