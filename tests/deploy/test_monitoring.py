"""The rules and the dashboard, against a real Prometheus that scrapes a real server."""

import math
import re
import shutil
import subprocess
import time

import pytest
import yaml
from conftest import DEPLOY, PROMETHEUS, run_cli
from dashboard import (
    DASHBOARD,
    list_queries,
    query_values,
    read_overview,
    resolve_variables,
    run_query,
    start_prometheus,
    wait_for_scrape,
)

from manual import read_snippets
from servers import ROOT, TIMEOUT_SECONDS, wait_until

RULES = yaml.safe_load((DEPLOY / "prometheus/rules.yaml").read_text())["groups"][0]["rules"]


def run_promtool(*arguments):
    subprocess.run([PROMETHEUS / "promtool", *arguments], check=True)


def test_configuration_is_valid():
    run_promtool("check", "config", DEPLOY / "prometheus/prometheus.yaml")


def test_rules_record_and_alert():
    run_promtool("test", "rules", ROOT / "tests/deploy/rules_test.yaml")


@pytest.fixture
def monitor(start, tmp_path):
    """Starts a new Prometheus that scrapes a metrics address, and returns its own address."""

    def monitor_target(target):
        directory = shutil.copytree(DEPLOY / "prometheus", tmp_path / "prometheus")
        (directory / "boards.yaml").write_text(yaml.safe_dump([{"targets": [target]}]))
        return start_prometheus(start, directory)

    return monitor_target


def has_data(prometheus, expression):
    """Returns whether the result has a finite value; Grafana does not draw NaN."""
    return any(map(math.isfinite, query_values(prometheus, expression)))


def run_on_server(rpc, *arguments):
    call = run_cli(*arguments, "--server", rpc)
    assert call.returncode == 0, call.stderr


@pytest.mark.parametrize("has_rvv", [True, False])
def test_headline_panels_show_numbers_after_one_product(
    has_rvv, monitor, start_server, server_command, banded_matrix
):
    native_command = [ROOT / "build/native/bin/sparsewire-server"]
    _, rpc, metrics = start_server(server_command if has_rvv else native_command)
    run_on_server(rpc, "multiply", banded_matrix, *([] if has_rvv else ["--backend", "scalar"]))
    prometheus = monitor(metrics)
    wait_for_scrape(prometheus, 1)
    overview = read_overview(prometheus)
    assert overview["GFLOP/s while computing"][0] > 0
    assert overview["Products on RVV kernels"] == [1 if has_rvv else 0]
    assert overview["Kernels chosen"] == ([1] if has_rvv else [])
    assert len(overview["Measured speedup by kernel"]) == (1 if has_rvv else 0)
    assert len(overview["Estimated speedup by kernel"]) == (0 if has_rvv else 1)


def test_headline_panels_show_numbers_after_one_bench(
    monitor, start_server, server_command, banded_matrix
):
    _, rpc, metrics = start_server(server_command)
    options = ["--operations", "spgemm,spmv", "--dtypes", "f32", "--threads", "1", "--repeat", "1"]
    run_on_server(rpc, "bench", banded_matrix, *options)
    prometheus = monitor(metrics)
    wait_for_scrape(prometheus, 1)
    overview = read_overview(prometheus)
    assert len(overview["Kernels chosen"]) == 2  # One for each operation.
    assert len(overview["Measured speedup by kernel"]) > 4


def list_rule_queries():
    """Yields the series that the rules read, which must exist even though no alert fires."""
    for rule in RULES:
        yield from re.findall(
            r"[\w:]*sparsewire_[\w:]+", rule["expr"] + " " + rule.get("record", "")
        )


def test_every_query_returns_data(monitor, start_server, server_command, banded_matrix):
    _, rpc, metrics = start_server(server_command)
    prometheus = monitor(metrics)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        for speedup in ("full", "none"):
            run_on_server(rpc, "multiply", banded_matrix, "--speedup", speedup)
        variables = resolve_variables(prometheus)
        queries = [q for panel in DASHBOARD["panels"] for q in list_queries(panel, variables)]
        queries += read_snippets("docs/metrics.md", "promql")
        # QEMU has no hardware counters, so Prometheus only parses the queries that use them.
        empty = sorted(
            query
            for query in {*queries, *list_rule_queries()}
            if not has_data(prometheus, query) and "sparsewire_instructions_total" not in query
        )
        if not empty:
            break
        assert time.monotonic() < deadline, "no data from:\n" + "\n".join(empty)
        time.sleep(1)

    # A scrape that exceeds its timeout of 1 s makes SparsewireDown pending until the next one.
    wait_until(lambda: run_query(prometheus, "ALERTS") == [], "no pending or firing alert")
    assert not has_data(prometheus, 'sparsewire_calls_total{status="no such status"}')
