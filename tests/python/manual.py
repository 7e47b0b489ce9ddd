"""Reads the snippets of the manual, as it is in the working tree or was in release 0.1.0."""

import re
import subprocess

import pytest

from servers import ROOT

RELEASE_COMMIT = "e1fdffc"


def read_file(path: str, commit: str | None = None) -> str:
    """Skips the test if `commit` is not in the history, as in a shallow clone."""
    if commit is None:
        return (ROOT / path).read_text()
    git = ["git", "-C", str(ROOT), "cat-file"]
    if subprocess.call([*git, "-e", commit], stderr=subprocess.DEVNULL) != 0:
        pytest.skip(f"requires the commit {commit}")
    return subprocess.check_output([*git, "blob", f"{commit}:{path}"], text=True)


def list_pages(language: str) -> list[str]:
    """Returns the paths of the current pages that have a snippet in `language`."""
    paths = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
    return [path for path in paths if f"```{language}\n" in read_file(path)]


def read_snippets(path: str, language: str, commit: str | None = None) -> list[str]:
    snippets = re.findall(rf"^```{language}\n(.*?)^```", read_file(path, commit), re.M | re.S)
    assert snippets, f"{path} has no {language} snippet"
    return snippets


def replace_address(source: str, address: str) -> str:
    return re.sub(r"[\w.]+:50051|HOST:PORT", address, source)
