"""`facespace status` and `facespace health`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import facespace
from facespace import (
    Finding,
    Framing,
    GalleryInfo,
    Model,
    NotFoundError,
    NotReadyError,
    Run,
    RunState,
    ServerInfo,
    UnavailableError,
)
from facespace_server.cli import output
from facespace_server.cli.commands.models import measured_rates
from facespace_server.cli.commands.sightings import retention
from facespace_server.cli.connection import Connection
from facespace_server.cli.options import AsJson, OnlyGallery, grouped
from facespace_server.wording import count
lazy from facespace_server.transports.grpc_probe import is_serving

_PULL = "`facespace networks pull`"
_NAMES_SHOWN = 20
_HEALTH_TIMEOUT = 5.0


@dataclass(frozen=True)
class GalleryStatus:
    """A gallery, the model that serves it, its latest run, and what its audit found."""

    gallery: GalleryInfo
    model: Model | None
    run: Run | None
    findings: list[Finding] | None  # None if it was not audited.


@grouped
def status(server: Connection, gallery: OnlyGallery = None, as_json: AsJson = False) -> None:
    """Say what is enrolled, which model serves, how good it is, and what to do next."""
    with server.client() as client:
        about = client.server_info()
        galleries = client.galleries() if gallery is None else [client.gallery(gallery).info()]
        statuses = [_fetch_status(client.gallery(info.name), info) for info in galleries]
    if as_json:
        listed = (output.json_value(s) | {"advice": list(_advice(s, about))} for s in statuses)
        output.print_json({"address": client.address, "server": about, "galleries": listed})
        return
    output.details(
        {
            "server": f"facespace {about.version} at {client.address}, on {about.database}",
            "http": about.http_url or "off",
            "detector": about.detector,
            "embedder": about.embedder or "none",
            "retraining": "automatic" if about.auto_retrain else "only when asked",
        }
    )
    for state in statuses:
        output.say()
        _describe(state)
        for advice in _advice(state, about):
            output.say(f"- {advice}")
    if not statuses:
        output.say()
        output.say("Nobody is enrolled. Next: `facespace enroll FOLDER`.")


def _fetch_status(gallery: facespace.Gallery, info: GalleryInfo) -> GalleryStatus:
    model = findings = None
    # An audit can have to wait for a training, which status should report instead.
    if info.model_version and not info.run_id:
        with suppress(NotReadyError), output.progress(f"Auditing {info.name}", measured=False):
            findings = gallery.audit()
        info = gallery.info()  # The audit may have retrained a gallery that outgrew its model.
    with suppress(NotFoundError):  # An erasure can destroy it between the two calls.
        model = gallery.model(info.model_version) if info.model_version else None
    return GalleryStatus(info, model, next(iter(gallery.runs()), None), findings)


def _describe(state: GalleryStatus) -> None:
    gallery, model = state.gallery, state.model
    output.details(
        {
            "gallery": gallery.name,
            "framing": gallery.framing,
            "enrolled": (count(gallery.subjects, "subject"), count(gallery.samples, "sample")),
            "sightings": _sightings(gallery),
            "model": f"{model.version}: {model.chosen}" if model else "none yet",
            **(measured_rates(model) if model else {}),
        }
    )


def _sightings(gallery: GalleryInfo) -> str | None:
    if not gallery.sighting_days:
        return None
    held, dropped = gallery.sightings, gallery.dropped_sightings
    return f"{held:,} held, {dropped:,} dropped; kept for {retention(gallery)}"


def _advice(state: GalleryStatus, server: ServerInfo) -> Iterator[str]:
    gallery, model, run = state.gallery, state.model, state.run
    if run and not run.done:
        yield f"Run {run.id} is at {run.progress:.0%}. `facespace runs watch` follows it."
        if run.cause == "calibration":
            yield (
                "The model is being calibrated again, because an earlier release could name too "
                "many strangers. Until then it is strict, and the rates above do not hold."
            )
    if run and run.state is RunState.FAILED:
        yield f"Run {run.id} failed: {run.error}"
    if gallery.erasure_pending:
        yield "An erasure is pending: traces of what was deleted are still being removed."
    if gallery.sighting_days and gallery.sightings >= gallery.sighting_limit:
        yield "The oldest sightings go early. `facespace sightings keep DAYS --limit N` makes room."
    if gallery.sighting_days and not server.embedder:
        yield f"Few unknown sightings are grouped without a network, which {_PULL} fetches."
    if not gallery.samples:
        yield "Next: `facespace enroll FOLDER`."
        return
    if model is None:
        if gallery.framing is Framing.PHOTO and not server.embedder:
            yield f"Unposed photos need a network, which {_PULL} fetches."
        yield "Next: `facespace identify IMAGE`, which trains a first model."
        return
    lacks_detector = model.detector == "yunet" and server.detector != "yunet"
    if lacks_detector or (model.network and not server.embedder):
        yield (
            "Searches fail, because the server lacks a network that the model needs. "
            f"Next: {_PULL} or put the file back; or `facespace train` to do without."
        )
        return
    network_unused = gallery.framing is Framing.PHOTO and server.embedder and not model.network
    # A texture model may be older than the network, and its notes would then say to fetch one.
    if not (network_unused and model.chosen.descriptor == "texture"):
        yield from model.report.notes
    yield from _audit_advice(state.findings or [])
    if gallery.pinned:
        yield "The model was chosen by a rollback, and stays until `facespace train`."
    elif network_unused:
        yield "The server's network is not in use. Next: `facespace train`, which considers it."
        return
    elif (added := gallery.samples - model.report.samples) > 0:
        yield f"Searches include the {count(added, 'sample')} enrolled since the training."
    yield "Next: `facespace identify IMAGE`, or `facespace models report` to see the model."


def _audit_advice(findings: list[Finding]) -> Iterator[str]:
    kinds = Counter(finding.kind for finding in findings)
    phrases = {
        "mislabel": count(kinds["mislabel"], "likely mislabel"),
        "same_person": f"{count(kinds['same_person'], 'pair')} of names that may be one person",
        "poor_sample": f"{count(kinds['poor_sample'], 'sample')} too poor to tell people apart",
    }
    if found := [phrase for kind, phrase in phrases.items() if kinds[kind]]:
        yield f"The audit finds {'; '.join(found)}. `facespace galleries audit` lists them."
    if lost := dict.fromkeys(repr(f.subject) for f in findings if f.usable_samples == 0):
        names = output.first_few(list(lost), _NAMES_SHOWN)
        yield f"No usable sample is left of {names}. Enrol a better picture of each."


@grouped
def health(server: Connection) -> None:
    """Succeed only if the server is serving. It needs no key, so a supervisor can run it."""
    with server.client(keyless=True) as client:
        serving = is_serving(client.channel, server.timeout or _HEALTH_TIMEOUT)
    if serving is None:
        raise UnavailableError(
            f"No server answers at {client.address}. `facespace status` says more."
        )
    if not serving:
        raise UnavailableError(f"{client.address} is starting, stopping or unhealthy. See its log.")
    output.say(f"{client.address} is serving.")
