"""Starts Prometheus, and evaluates the dashboard's queries as Grafana would."""

import json
import math
import re
from string import Template
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from conftest import DEPLOY, PROMETHEUS

from servers import TIMEOUT_SECONDS, wait_until

DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/sparsewire.json").read_text())


def start_prometheus(start, directory):
    """Starts Prometheus with a copy of deploy/prometheus, changed to scrape every second."""
    configuration = directory / "prometheus.yaml"
    configuration.write_text(configuration.read_text().replace("15s", "1s"))
    command = [
        PROMETHEUS / "prometheus",
        f"--config.file={configuration}",
        f"--storage.tsdb.path={directory}/data",
        "--web.listen-address=127.0.0.1:0",
    ]
    _, ready = start(command, r'(?s)"Listening on".*? address=(\S+).*ready to receive')
    return ready[1]


def run_query(prometheus, expression):
    url = f"http://{prometheus}/api/v1/query?{urlencode({'query': expression})}"
    with build_opener(ProxyHandler({})).open(url, timeout=TIMEOUT_SECONDS) as reply:
        return json.load(reply)["data"]["result"]


def query_values(prometheus, expression):
    return [float(row["value"][1]) for row in run_query(prometheus, expression)]


def resolve_variables(prometheus):
    """Returns the initial value of each variable: All, or else its first option."""
    values = {"__rate_interval": "1m"}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            options = run_query(prometheus, Template(series).substitute(values))
            first_option = options[0]["metric"][label] if options else ""
            values[variable["name"]] = first_option and variable.get("allValue", first_option)
    return values


def list_queries(panel, variables):
    return [Template(target["expr"]).substitute(variables) for target in panel.get("targets", [])]


def wait_for_scrape(prometheus, operation_count):
    """Waits until Prometheus has scraped at least `operation_count` products."""
    query = f"sum(sparsewire_selections_total) >= {operation_count}"
    wait_until(lambda: run_query(prometheus, query), query)


def read_overview(prometheus):
    """Returns the values of the overview's panels by title, and checks the headline panels."""
    variables = resolve_variables(prometheus)
    overview = {}
    for panel in DASHBOARD["panels"]:
        if panel["type"] in ("stat", "bargauge"):
            queries = list_queries(panel, variables)
            values = [value for query in queries for value in query_values(prometheus, query)]
            assert all(map(math.isfinite, values)), panel["title"]
            assert values or panel["type"] != "stat", panel["title"]
            overview[panel["title"]] = values
    return overview
