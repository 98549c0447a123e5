"""`facespace status` and `facespace health`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import typer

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
from facespace_server.cli.commands.models import quality
from facespace_server.cli.connection import Connection
from facespace_server.cli.options import AsJson, grouped
from facespace_server.cli.output import count

_PULL = "`facespace networks pull`"
_NAMED = 20
_HEALTH_TIMEOUT = 5.0


@dataclass(frozen=True)
class Standing:
    """A gallery, the model that serves it, its latest run, and what its audit found."""

    gallery: GalleryInfo
    model: Model | None
    run: Run | None
    findings: list[Finding] | None  # None if it was not audited.


@grouped
def status(
    server: Connection,
    gallery: Annotated[
        str | None, typer.Option("--gallery", "-g", help="Only this gallery.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what is enrolled, which model serves, how good it is, and what to do next."""
    with server.client() as client:
        about = client.server_info()
        galleries = client.galleries() if gallery is None else [client.gallery(gallery).info()]
        standings = [_standing(client.gallery(info.name), info) for info in galleries]
    if as_json:
        listed = (output.plain(s) | {"advice": list(_advice(s, about))} for s in standings)
        output.print_json({"address": client.address, "server": about, "galleries": listed})
        return
    output.details(
        {
            "server": f"facespace {about.version} at {client.address}, on {about.database}",
            "detector": about.detector,
            "embedder": about.embedder or "none",
            "retraining": "automatic" if about.auto_retrain else "only when asked",
        }
    )
    for standing in standings:
        output.say()
        _describe(standing)
        for advice in _advice(standing, about):
            output.say(f"- {advice}")
    if not standings:
        output.say()
        output.say("Nobody is enrolled. Next: `facespace enroll FOLDER`.")


def _standing(gallery: "facespace.Gallery", info: GalleryInfo) -> Standing:
    model = findings = None
    # An audit can have to wait for a training, which status should report instead.
    if info.model_version and not info.run_id:
        with suppress(NotReadyError), output.progress(f"Auditing {info.name}", measured=False):
            findings = gallery.audit()
        info = gallery.info()  # The audit may have retrained a gallery that outgrew its model.
    with suppress(NotFoundError):  # An erasure can destroy it between the two calls.
        model = gallery.model(info.model_version) if info.model_version else None
    return Standing(info, model, next(iter(gallery.runs()), None), findings)


def _describe(standing: Standing) -> None:
    gallery, model = standing.gallery, standing.model
    output.details(
        {
            "gallery": gallery.name,
            "framing": gallery.framing,
            "enrolled": (count(gallery.subjects, "subject"), count(gallery.samples, "sample")),
            "model": f"{model.version}: {model.chosen}" if model else "none yet",
            **(quality(model) if model else {}),
        }
    )


def _advice(standing: Standing, server: ServerInfo) -> Iterator[str]:
    gallery, model, run = standing.gallery, standing.model, standing.run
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
    # The notes date from the training, and a network may have been fetched since.
    yield from (note for note in model.report.notes if not (server.embedder and _PULL in note))
    yield from _audit_advice(standing.findings or [])
    if gallery.pinned:
        yield "The model was chosen by a rollback, and stays until `facespace train`."
    elif gallery.framing is Framing.PHOTO and server.embedder and not model.network:
        yield "The server's network is not in use. Next: `facespace train`, which considers it."
        return
    elif (added := gallery.samples - model.report.samples) > 0:
        yield f"Training has not seen {count(added, 'sample')}, searchable all the same."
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
    if lost := list(dict.fromkeys(f.subject for f in findings if f.usable_samples == 0)):
        more = f" and {len(lost) - _NAMED:,} more" if len(lost) > _NAMED else ""
        names = ", ".join(map(repr, lost[:_NAMED]))
        yield f"No usable sample is left of {names}{more}. Enrol a better picture of each."


@grouped
def health(server: Connection) -> None:
    """Succeed only if the server is serving. It needs no key, so a supervisor can run it."""
    from facespace_server.transports.grpc_probe import is_serving

    with server.client(keyless=True) as client:
        serving = is_serving(client.channel, server.timeout or _HEALTH_TIMEOUT)
    if serving is None:
        raise UnavailableError(
            f"No server answers at {client.address}. `facespace status` says more."
        )
    if not serving:
        raise UnavailableError(f"{client.address} is starting, stopping or unwell. See its log.")
    output.say(f"{client.address} is serving.")
