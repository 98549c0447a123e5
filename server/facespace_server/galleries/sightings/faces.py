"""Between a sighting's stored crop and the pipeline's samples and embeddings."""

from collections.abc import Mapping, Sequence

from facespace_server.galleries import stored
from facespace_server.imaging import FaceSample, Framing, Layout, Networks, decode
from facespace_server.imaging.crops import encode_crop
from facespace_server.imaging.pixels import resize
from facespace_server.recognition.grouping.embeddings import EmbeddedFaces, EmbeddingCodec
from facespace_server.recognition.progress import Heartbeat
from facespace_store import Store, Transaction, arrays, samples, sightings
from facespace_store.galleries import GalleryRow
from facespace_store.retention import Retention
from facespace_store.sightings import Crop
from facespace_store.store import chunks

_EMBEDDED_AT_ONCE = 64


def codec_for(gallery: GalleryRow, networks: Networks) -> EmbeddingCodec | None:
    """None for a gallery that cannot have seen a face."""
    layout = stored.layout_of(gallery)
    if layout is None or layout.framing is Framing.TENSOR:
        return None
    return EmbeddingCodec.choose(layout, networks)


def crop_of(sample: FaceSample) -> Crop:
    landmarks = None if sample.landmarks is None else arrays.encode(sample.landmarks)
    return Crop(encode_crop(sample.pixels), samples.encode_box(sample.box), landmarks)


def load(
    db: Transaction, kept: Retention, ids: Sequence[int], layout: Layout
) -> dict[int, FaceSample]:
    """The faces of those of `ids` that exist, by id."""
    return {id_: _sample(crop, layout) for id_, crop in sightings.load_crops(db, kept, ids).items()}


def decode_embeddings(
    db: Transaction,
    kept: Retention,
    rows: Sequence[tuple[int, bytes | None]],
    codec: EmbeddingCodec,
) -> EmbeddedFaces:
    """From ids and stored embeddings. One that `codec` cannot read is worked out from its crop."""
    embeddings = dict(rows)
    missing = [id_ for id_, embedding in rows if not codec.can_decode(embedding)]
    for some in chunks(missing, _EMBEDDED_AT_ONCE):
        embeddings |= _embed(load(db, kept, some, codec.descriptor.layout), codec)
    return codec.decode([embedding or b"" for embedding in embeddings.values()])


def embed_some(
    store: Store, name: str, kept: Retention, codec: EmbeddingCodec, after: int
) -> int | None:
    """Store the next few embeddings that are missing, or of other networks.

    Gives the id to go on `after`, or None if there is no more to do.
    """
    with store.read() as db:
        ids = sightings.not_embedded(db, kept, codec.prefix, after, _EMBEDDED_AT_ONCE)
        found = load(db, kept, ids, codec.descriptor.layout)
    if found:
        embeddings = _embed(found, codec)
        with store.write(name) as db:
            sightings.set_embeddings(db, kept, embeddings)
    return ids[-1] if len(ids) == _EMBEDDED_AT_ONCE else None


def embed_all(
    store: Store,
    name: str,
    kept: Retention,
    codec: EmbeddingCodec,
    heartbeat: Heartbeat = lambda: None,
) -> None:
    after: int | None = 0
    while after is not None:
        heartbeat()
        after = embed_some(store, name, kept, codec, after)


def _embed(found: Mapping[int, FaceSample], codec: EmbeddingCodec) -> dict[int, bytes]:
    return dict(zip(found, codec.encode(list(found.values())), strict=True))


def _sample(crop: Crop, layout: Layout) -> FaceSample:
    pixels = decode(crop.jpeg)
    if layout.framing is Framing.CROPPED:
        pixels = resize(pixels, *layout.shape)
    landmarks = None if crop.landmarks is None else arrays.decode(crop.landmarks)
    return FaceSample(pixels, samples.box_of(crop.box), landmarks)
