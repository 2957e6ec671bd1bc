"""Prometheus metrics. With several workers, any one of them reports the sums of all."""

import os

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)

from shardrec.serving.http.wire import Reply

_OWN = CollectorRegistry()
_BUCKETS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)

_requests = Counter("shardrec_requests", "Requests answered.", ["route", "status"], registry=_OWN)
_seconds = Histogram(
    "shardrec_request_seconds",
    "From a request's headers to its reply.",
    ["route"],
    buckets=_BUCKETS,
    registry=_OWN,
)
batch_rows = Histogram(
    "shardrec_batch_rows",
    "Rows scored in one pass.",
    buckets=[4**power for power in range(8)],
    registry=_OWN,
)
reloads = Counter("shardrec_reloads", "New exports, for each worker.", ["result"], registry=_OWN)
updates = Counter(
    "shardrec_updates", "Catch-ups with updates, for each worker.", ["result"], registry=_OWN
)
step = Gauge(
    "shardrec_model_step",
    "The training step of the weights last put into service.",
    multiprocess_mode="mostrecent",
    registry=_OWN,
)

# Prometheus sees no rise in a series that begins at 1, and so would not alert on a first refusal.
reloads.labels("refused")
updates.labels("refused")


def report() -> Reply:
    registry = _OWN
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry := CollectorRegistry())
    return Reply(generate_latest(registry), 200, b"text/plain; version=0.0.4; charset=utf-8")


def count_request(route: str, status: int, duration: float) -> None:
    _requests.labels(route, status).inc()
    _seconds.labels(route).observe(duration)
