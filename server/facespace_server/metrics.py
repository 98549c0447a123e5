"""What the server counts and times, for Prometheus. No label holds a subject's name."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    start_http_server,
)
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from facespace import Outcome
from facespace.errors import NotReadyError

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class GalleryGauges(NamedTuple):
    gallery: str
    subjects: int
    samples: int
    model_age_seconds: float


class Metrics:
    def __init__(self, galleries: Callable[[], Iterable[GalleryGauges]]) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Galleries(galleries))
        self.calls = Histogram(
            "facespace_call_seconds",
            "Calls, by method and gRPC status.",
            ["method", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        stages = Histogram(
            "facespace_stage_seconds",
            "Time within an identification: from bytes to a face, and from a face to a decision.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._capture, self._recognise = stages.labels("capture"), stages.labels("recognise")
        decisions = Counter(
            "facespace_decisions", "Identifications, by outcome.", ["outcome"], registry=registry
        )
        self.decisions = {outcome: decisions.labels(outcome) for outcome in Outcome}
        self.dropped_sightings = Counter(
            "facespace_dropped_sightings", "Sightings that could not be stored.", registry=registry
        )

    def time_stages(self, images: int, capture: float, recognise: float) -> None:
        """A batch counts once, with its time for each image."""
        if images:
            self._capture.observe(capture / images)
            self._recognise.observe(recognise / images)

    def publish(self, host: str, port: int) -> None:
        """Answer scrapes for as long as the process lives."""
        try:
            start_http_server(port, host, self._registry)
        except OSError as error:
            raise NotReadyError(
                f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
                "Choose another --metrics-port."
            ) from None


@dataclass(frozen=True)
class _Galleries(Collector):
    read: Callable[[], Iterable[GalleryGauges]]

    def collect(self) -> Iterator[Metric]:
        galleries = list(self.read())
        for field in GalleryGauges._fields[1:]:
            name, text = f"facespace_gallery_{field}", f"A gallery's {field.replace('_', ' ')}."
            family = GaugeMetricFamily(name, text, labels=["gallery"])
            for gallery in galleries:
                family.add_metric([gallery.gallery], getattr(gallery, field))
            yield family
