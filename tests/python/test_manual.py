"""Runs the Python snippets of the current manual and of the released one, and checks links."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from scipy import io

from manual import RELEASE_COMMIT, list_pages, read_snippets, replace_address
from matrices import make_random_csr
from servers import ROOT

for_each_version = pytest.mark.parametrize("commit", [None, RELEASE_COMMIT])


@pytest.fixture
def run_page(shared_server, tmp_path, monkeypatch):
    """Returns a function that runs a page's snippets in order, and returns their variables."""
    monkeypatch.chdir(tmp_path)

    def run_snippets(path, commit, **variables):
        source = "".join(read_snippets(path, "python", commit))
        # By default, Dask's scheduler serves HTTP on a fixed port of every interface.
        source = source.replace(
            "distributed.Client(", 'distributed.Client(dashboard_address="127.0.0.1:0", '
        )
        variables["__name__"] = "__main__"
        exec(replace_address(source, shared_server.address), variables)
        return variables

    return run_snippets


@for_each_version
def test_readme(run_page, commit):
    variables = run_page("README.md", commit)
    assert variables["C"].count_nonzero(axis=1).max() == 10


@for_each_version
def test_python_page(run_page, commit):
    variables = run_page("docs/python.md", commit)
    a, x = variables["A"], variables["X"]
    assert variables["Y"] == pytest.approx(a @ (a @ (a @ x)))


@for_each_version
def test_dask_page(run_page, commit, tmp_path):
    variables = run_page("docs/dask.md", commit)
    assert variables["best"].shape == variables["A"].shape
    assert (tmp_path / "C/blocks.json").exists()


def test_bench_page(run_page, client, tmp_path):
    a = make_random_csr(200, 200, 5)
    (tmp_path / "board.json").write_text(json.dumps(client.bench({"A": a}, operations=["spgemm"])))
    variables = run_page("docs/bench.md", None, client=client, A=a)
    assert "changes" in variables["run"]["baseline"]
    assert (tmp_path / "report.html").exists()


def test_every_page_with_python_snippets_has_a_test():
    assert list_pages("python") == ["README.md", "docs/bench.md", "docs/dask.md", "docs/python.md"]


def test_examples_page(shared_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    io.mmwrite(tmp_path / "GRAPH.mtx", make_random_csr(20, 20, 3))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (snippet,) = (text for text in read_snippets("docs/examples.md", "sh") if "python" in text)
    _, *arguments = shlex.split(replace_address(snippet, shared_server.address))
    assert "PageRank" in subprocess.check_output([sys.executable, *arguments], text=True)


def read_without_code_blocks(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def list_anchors(page):
    """Returns the anchors that GitHub derives from the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", read_without_code_blocks(page), flags=re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_relative_links_resolve():
    broken_links = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("toolchains/*/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", read_without_code_blocks(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append(f"{page.name}: {link}")
    assert broken_links == []
