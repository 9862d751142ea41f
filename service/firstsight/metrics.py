"""What the server tells Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("firstsight_requests", "Requests.", ["method", "route", "status"], registry=registry)
        self.request_seconds = Histogram(
            "firstsight_request_seconds", "Time to answer a request.", ["route"], buckets=SECONDS, registry=registry
        )
        stages = Histogram(
            "firstsight_stage_seconds",
            "Time that a photo spends in a stage.",
            ["stage"],
            buckets=SECONDS,
            registry=registry,
        )
        self.queue, self.decode, self.model, self.score = map(stages.labels, ("queue", "decode", "model", "score"))
        self.images = Counter(
            "firstsight_images", "Photos: labelled, unknown or failed.", ["outcome"], registry=registry
        )
        for outcome in ("labelled", "unknown", "failed"):
            self.images.labels(outcome)
        self.load = Gauge("firstsight_queue_load", "Photos that are queued or being worked on.", registry=registry)
        self.revision = Gauge("firstsight_revision", "The revision in memory.", ["collection"], registry=registry)
        self.database_up = Gauge("firstsight_database_up", "Whether the database answers.", registry=registry)
