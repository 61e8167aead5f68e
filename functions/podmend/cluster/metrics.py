"""The Prometheus metrics. No label names a single resource."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

REGISTRY = CollectorRegistry()

EVENTS = Counter("podmend_events", "Events answered.", ["type", "code"], registry=REGISTRY)
DURATION = Histogram(
    "podmend_event_duration_seconds",
    "Time to answer an event.",
    ["type"],
    buckets=(0.01, 0.05, 0.25, 1, 5, 15, 30, 60),
    registry=REGISTRY,
)
ACTIONS = Counter("podmend_actions", "Actions done.", ["kind", "verb"], registry=REGISTRY)
HOLDS = Counter("podmend_holds", "Decisions that left a stale pod in place.", ["state", "reason"], registry=REGISTRY)
CONTENTION = Counter("podmend_lease_contention", "Calls that found a resource's Lease taken.", registry=REGISTRY)
API_ERRORS = Counter("podmend_api_errors", "Failed calls to the API server.", ["verb", "code"], registry=REGISTRY)
MISSING_RIGHTS = Counter(
    "podmend_missing_rights", "Calls that RBAC refused.", ["verb", "resource", "namespace"], registry=REGISTRY
)
REFUSALS = Counter(
    "podmend_refused_writes", "Writes that validation or admission refused.", ["kind", "namespace"], registry=REGISTRY
)
DEAD_LETTERS = Counter("podmend_dead_letters", "Events that the Broker gave up on.", registry=REGISTRY)
LAST_SWEEP = Gauge("podmend_last_sweep_timestamp_seconds", "When a sweep last reached its end.", registry=REGISTRY)
