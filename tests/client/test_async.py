import asyncio
import inspect
import io
from annotationlib import Format

import pytest

from facespace import AsyncClient, AsyncGallery, Client, Gallery, NotFoundError
from facespace.v1.admin_pb2 import GetServerRequest
from tests.people import enroll_staff, face, faces


def methods(kind):
    members = inspect.getmembers(kind, inspect.isfunction)
    return {name: member for name, member in members if not name.startswith("_")}


def signature(method):
    return inspect.signature(method, annotation_format=Format.STRING)


@pytest.mark.parametrize(("blocking", "awaiting"), [(Client, AsyncClient), (Gallery, AsyncGallery)])
def test_both_clients_have_the_same_signatures(blocking, awaiting):
    assert methods(blocking).keys() == methods(awaiting).keys()
    for name, method in methods(blocking).items():
        ours, theirs = signature(method), signature(methods(awaiting)[name])
        assert methods(awaiting)[name].__doc__ == method.__doc__
        expected = dict(ours.parameters)
        if name == "watch":  # It also takes an async iterable.
            expected["frames"] = expected["frames"].replace(annotation="AsyncFrames")
        assert list(expected.values()) == list(theirs.parameters.values())
        returned = [str(s.return_annotation).lower() for s in (ours, theirs)]
        assert returned[0] == returned[1].replace("async_", "").replace("async", "")
        waits = name != "gallery" and "iterator" not in returned[0]
        assert inspect.iscoroutinefunction(methods(awaiting)[name]) == waits


def test_both_clients_give_the_same_answers(client):
    staff, probe = enroll_staff(client), face("Ada")
    staff.train(method="pca", rank=8)
    questions = {
        "info": [],
        "identify": [probe],
        "identify_faces": [probe],
        "identify_sequence": [faces("Ada")],
        "identify_many": [[probe, probe]],
        "verify": ["Ada", probe],
        "subjects": [],
        "subject": ["Ada"],
        "samples": ["Ada"],
        "sample": [1],
        "audit": [],
        "runs": [],
        "run": [1],
        "wait": [1],
        "models": [],
        "model": [],
        "eigenfaces": [],
    }
    # Made outside the loop, as an application's module would.
    other = AsyncClient(client.address, key=client.key)

    async def compare():
        async with other:
            twin = other.gallery("staff")
            for name, arguments in questions.items():
                ours, theirs = getattr(staff, name)(*arguments), getattr(twin, name)(*arguments)
                if inspect.isawaitable(theirs):
                    assert await theirs == ours
                else:
                    assert [item async for item in theirs] == list(ours)
            assert (await twin.project(probe) == staff.project(probe)).all()
            assert (await twin.reconstruct(probe, rank=3)).rank == (3,)
            assert (await twin.basis()).bases[0].shape == (112 * 92, 8)
            assert await other.galleries() == client.galleries()
            assert await other.server_info() == client.server_info()

    asyncio.run(compare())


def test_the_async_client_has_raw_stubs_too(client):
    async def ask():
        async with AsyncClient(client.address, key=client.key) as other:
            return await other.admin.GetServer(GetServerRequest(), metadata=other.metadata)

    assert asyncio.run(ask()).database == "sqlite"


def test_a_stream_that_is_refused_in_mid_write_gives_the_real_reason(client):
    async def work():
        async with AsyncClient(client.address, key=client.key) as other:
            for _ in range(5):
                with pytest.raises(NotFoundError):
                    await anext(other.gallery("absent").identify_many([bytes(300_000)] * 150))

    asyncio.run(work())


def test_the_async_client_writes(client):
    async def work():
        async with AsyncClient(client.address, key=client.key) as other:
            lab = await other.create_gallery("lab", framing="cropped")
            await asyncio.gather(*(lab.enroll(n, faces(n)) for n in ("Ada", "Grace", "Alan")))
            first = await lab.train(method="pca", rank=3)
            await lab.train(method="pca", rank=4)
            assert (await lab.rollback()).version == first.version
            await lab.rename_subject("Ada", "Zoë")
            await lab.set_metadata("Zoë", {"desk": "7"})
            await lab.merge_subjects("Grace", "Zoë")
            await other.backup(archive := io.BytesIO())
            await lab.delete_subject("Alan")
            await other.delete_gallery("lab")
            with pytest.raises(NotFoundError):
                await lab.identify(face("Ada"))
            archive.seek(0)
            await other.restore(archive)
            await other.revoke_key((await other.create_key("kiosk", ["identify"])).id)

    asyncio.run(work())
    subjects = {s.name: (s.samples, s.metadata) for s in client.gallery("lab").subjects()}
    assert subjects == {"Zoë": (8, {"desk": "7"}), "Alan": (4, {})}
    assert client.keys()[-1].revoke_time
