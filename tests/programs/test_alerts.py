"""The rules at scale to zero, on a real Prometheus. Each replica is scraped once, after its work."""

import itertools
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import yaml

from podmend.local.processes import Processes, until
from tests.support.prometheus import RULES, Prometheus
from tests.support.tools import soak_only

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
    "PodmendApiErrors": ("api_errors_total", 'code="500"', 70),
    "PodmendStuck": ("held", f'{TEAM},state="Stuck",reason="quota"', 1),
    "PodmendRolloutHeld": ("held", f'{TEAM},state="Held",reason="budget"', 1),
    "PodmendDeadLetters": ("dead_letters_total", "", 1),
}
SPEED = 300
"""At this speed, the five minutes between two sweeps are five scrapes."""


def replica(number):
    """The page of a replica that has swept once, and has met every fault."""
    sweep = ("swept_timestamp_seconds", TEAM, time.time()), ("last_sweep_timestamp_seconds", "", time.time())
    figures = (*sweep, *FAULTS.values(), ("actions_total", 'verb="evict"', EVICTIONS))
    return "".join(f'podmend_{metric}{{process="{number}",{labels}}} {value}\n' for metric, labels, value in figures)


@contextmanager
def scraping(page, **options):
    """A Prometheus whose scrapes get `page(0)`, `page(1)` and so on."""
    scrapes = itertools.count()

    class Target(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(page(next(scrapes)).encode())

    with HTTPServer(("127.0.0.1", 0), Target) as server, Processes() as processes:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        target = SimpleNamespace(url=f"127.0.0.1:{server.server_port}")
        yield Prometheus(processes, [target], honor_labels=True, **options)
        server.shutdown()


def sped_up(rules):
    """The same rules, with each span of time divided by SPEED."""

    def shorter(found):
        return f"{found[1]}{int(found[2]) * {'m': 60_000, 'h': 3_600_000}[found[3]] // SPEED}ms"

    rules = re.sub(r"(\[|offset |for: )(\d+)([mh])\b", shorter, rules)
    return re.sub(r"\b(600|900)\b", lambda seconds: str(int(seconds[0]) / SPEED), rules)


@soak_only
def test_each_alert_fires_though_each_replica_is_scraped_once(tmp_path):
    assert {*FAULTS, "PodmendNotSweeping"} == {rule["alert"] for rule in GROUP["rules"] if "alert" in rule}
    (tmp_path / "rules.yaml").write_text(sped_up(RULES.read_text()))
    has_died = threading.Event()

    def page(scrape):
        return "" if scrape % 5 or has_died.is_set() else replica(scrape)

    with scraping(page, rules=tmp_path / "rules.yaml") as prometheus:

        def firing():
            alerts = prometheus.get("alerts")["alerts"]
            return {each["labels"]["alertname"] for each in alerts if each["state"] == "firing"}

        until(lambda: firing() == FAULTS.keys(), "an alert for each fault, and no other", 180)
        has_died.set()
        until(lambda: firing() == {"PodmendNotSweeping"}, "the alert for the lack of sweeps, and no other")


@pytest.fixture(scope="module")
def prometheus():
    """After the last replica, only one that has run for long is left. It prunes once between two scrapes."""
    long_over = threading.Event()

    def page(scrape):
        if scrape > 2 * REPLICAS:
            long_over.set()
        old = f'podmend_actions_total{{verb="prune"}} {1000 + scrape}\n'
        return old + replica(scrape) if scrape < REPLICAS else old

    with scraping(page) as started:
        until(long_over.is_set, "the last replica to end", 60)
        yield started


def test_the_work_of_each_replica_counts_once(prometheus):
    assert prometheus.query('increase(podmend_actions_total{verb="evict"}[10m])') == {}
    assert prometheus.query("podmend:actions:10m", "verb")["evict"] == REPLICAS * EVICTIONS


def test_only_the_recent_work_of_an_old_replica_counts(prometheus):
    (expression,) = (rule["expr"] for rule in GROUP["rules"] if rule.get("record") == "podmend:actions:10m")
    assert 0 < prometheus.query(expression.replace("10m", "2s"), "verb")["prune"] < 20
