"""Fetching the recommended networks from their Hugging Face pages."""

import hashlib
import tempfile
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

from facespace.errors import CorruptDataError, NotReadyError, UnavailableError
from facespace_server.imaging.networks.folder import is_detector, network_files

PATIENCE_SECONDS = 4

# Otherwise the library reports on its environment, and makes a request of its own to do so.
constants.HF_HUB_DISABLE_TELEMETRY = True
# A download asks for the metadata again. A huge limit from the environment would overflow there.
constants.HF_HUB_ETAG_TIMEOUT = PATIENCE_SECONDS


class PublishedNetwork(NamedTuple):
    repository: str
    file: str
    sha256: str


YUNET = PublishedNetwork(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = PublishedNetwork(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)


def pull(folder: Path) -> list[Path]:
    """Fetch the networks that `folder` lacks, and return all that it then holds.

    A detector or embedder of the user's own is kept in place of ours. HF_ENDPOINT names a mirror.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for network in YUNET, SFACE:
            if _lacks(folder, network):
                _fetch(network, folder)
    except OSError as error:
        raise NotReadyError(
            f"The networks folder {folder} cannot be written: {error.strerror}. Name another."
        ) from error
    return network_files(folder)


def _lacks(folder: Path, network: PublishedNetwork) -> bool:
    target = folder / network.file
    if target.exists():
        return _sha256(target) != network.sha256
    return all(is_detector(path) != is_detector(target) for path in network_files(folder))


def _fetch(network: PublishedNetwork, folder: Path) -> None:
    repository, file, expected = network
    url = hf_hub_url(repository, file)
    # In the same folder, so that one rename shows a running server the whole file or none of it.
    with tempfile.TemporaryDirectory(prefix=".pull-", dir=folder) as staging:
        try:
            # Asked first because it does not retry, whereas a download tries for minutes.
            get_hf_file_metadata(url, token=False, timeout=PATIENCE_SECONDS)
            fetched = Path(hf_hub_download(repository, file, local_dir=staging, token=False))
        except Exception as error:  # The library lets its HTTP client's own errors through.
            cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            raise UnavailableError(
                f"{url} could not be fetched ({cause}). Try again when online, "
                f"or copy the file into {folder}."
            ) from error
        if (found := _sha256(fetched)) != expected:
            raise CorruptDataError(
                f"{url} has SHA-256 {found}, not {expected}, and was discarded. "
                "Try again, and check any proxy or mirror."
            )
        fetched.replace(folder / file)


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
