"""The rules at scale to zero, on a real Prometheus. Each scrape meets a new replica, after its work."""

import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import yaml

from podmend.local.processes import Processes, until
from tests.support.prometheus import RULES, Prometheus

(GROUP,) = yaml.safe_load(RULES.read_text())["groups"]
REPLICAS, EVICTIONS = 10, 4
TEAM = 'namespace="team"'
FAULTS = {
    "PodmendRolloutFailed": ("slots_failed", TEAM, 1),
    "PodmendChangeStopped": ("changes", f'{TEAM},state="Stopped"', 1),
    "PodmendTimedOut": ("resources", f'{TEAM},kind="sandbox",readiness="TimedOut"', 1),
    "PodmendLongStale": ("oldest_stale_seconds", TEAM, 8 * 86400),
    "PodmendMissingRight": ("missing_rights_total", f'{TEAM},verb="get",resource="pods"', 1),
    "PodmendWritesRefused": ("refused_writes_total", f'{TEAM},kind="sandbox"', 1),
    "PodmendApiErrors": ("api_errors_total", 'code="500"', 7),
    "PodmendStuck": ("held", f'{TEAM},state="Stuck",reason="quota"', 1),
    "PodmendRolloutHeld": ("held", f'{TEAM},state="Held",reason="budget"', 1),
    "PodmendDeadLetters": ("dead_letters_total", "", 1),
}


def page(scrape):
    """After the last replica, only one that has run for long is left. It prunes once between two scrapes."""
    lines = [f'podmend_actions_total{{verb="prune"}} {1000 + scrape}']
    if scrape < REPLICAS:
        sweep = ("swept_timestamp_seconds", TEAM, time.time()), ("last_sweep_timestamp_seconds", "", time.time())
        figures = (*sweep, *FAULTS.values(), ("actions_total", 'verb="evict"', EVICTIONS))
        lines += [f'podmend_{metric}{{process="{scrape}",{labels}}} {value}' for metric, labels, value in figures]
    return "".join(f"{line}\n" for line in lines).encode()


@pytest.fixture(scope="module")
def prometheus():
    class Replicas(BaseHTTPRequestHandler):
        scrapes = 0

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(page(Replicas.scrapes))
            Replicas.scrapes += 1

    with HTTPServer(("127.0.0.1", 0), Replicas) as server, Processes() as processes:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        started = Prometheus(processes, [SimpleNamespace(url=f"127.0.0.1:{server.server_port}")], honor_labels=True)
        until(lambda: Replicas.scrapes > 2 * REPLICAS, "the last replica to end", 60)
        yield started
        server.shutdown()


def test_each_alert_is_raised_after_the_replicas_have_ended(prometheus):
    assert {*FAULTS, "PodmendNotSweeping"} == {rule["alert"] for rule in GROUP["rules"] if "alert" in rule}
    assert {each["labels"]["alertname"] for each in prometheus.get("alerts")["alerts"]} == FAULTS.keys()


def test_the_work_of_each_replica_counts_once(prometheus):
    assert prometheus.query('increase(podmend_actions_total{verb="evict"}[10m])') == {}
    assert prometheus.query("podmend:actions:10m", "verb")["evict"] == REPLICAS * EVICTIONS


def test_only_the_recent_work_of_an_old_replica_counts(prometheus):
    (expression,) = (rule["expr"] for rule in GROUP["rules"] if rule.get("record") == "podmend:actions:10m")
    assert 0 < prometheus.query(expression.replace("10m", "2s"), "verb")["prune"] < 20
