import os
import shutil
import time
import urllib.request
import uuid

import pytest

from firelane_platform.blobs import BlobMissing, Blobs
from firelane_platform.outage import Unavailable
from firelane_testing.servers.ports import free_port


@pytest.fixture(scope="module")
def mock_s3():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", free_port(), verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    urllib.request.urlopen(urllib.request.Request(f"{endpoint}/blobs", method="PUT")).close()
    yield endpoint
    server.stop()


@pytest.fixture
def point_at(monkeypatch):
    # Without credentials the client would ask the cloud's metadata service for some.
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    return lambda endpoint: monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)


@pytest.fixture(params=["folder", "file-url", "mock-s3"])
def blobs(request, tmp_path, point_at):
    if request.param == "mock-s3":
        point_at(request.getfixturevalue("mock_s3"))
        return Blobs(f"s3://blobs/{uuid.uuid4().hex}")
    folder = tmp_path / "new" / "my blobs"
    return Blobs(str(folder) if request.param == "folder" else folder.as_uri())


async def test_bytes_come_back_until_they_are_deleted(blobs):
    await blobs.check()
    data = os.urandom(300_000)
    full, empty = await blobs.put(data), await blobs.put(b"")
    assert [await blobs.get(full), await blobs.get(empty)] == [data, b""]
    await blobs.delete([full])
    await blobs.delete([full, empty])
    for name in (full, empty):
        with pytest.raises(BlobMissing):
            await blobs.get(name)


async def test_only_older_blobs_are_listed(blobs):
    old = [await blobs.put(b"old") for _ in range(3)]
    edge = time.time()
    await blobs.put(b"new")
    assert sorted([name async for page in blobs.older_than(edge) for name in page]) == old


async def test_files_that_are_not_blobs_are_never_listed(tmp_path):
    (tmp_path / "0-notes.txt").write_text("mine")
    assert [page async for page in Blobs(str(tmp_path)).older_than(time.time())] == []


@pytest.mark.parametrize("name", ["", "../key", "a" * 35, "a" * 36 + "\n"])
async def test_a_malformed_name_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match="name of a blob"):
        await Blobs(str(tmp_path)).get(name)
    with pytest.raises(ValueError, match="name of a blob"):
        await Blobs(str(tmp_path)).delete([name])


async def test_put_syncs_the_file_and_its_folder(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    name = await Blobs(str(tmp_path)).put(b"x")
    assert synced == [(tmp_path / name).stat().st_ino, tmp_path.stat().st_ino]


async def test_a_folder_that_has_gone_is_an_outage(tmp_path):
    blobs = Blobs(str(tmp_path / "mount"))
    name = await blobs.put(b"x")
    shutil.rmtree(tmp_path / "mount")
    with pytest.raises(Unavailable):
        await blobs.get(name)


async def test_a_missing_bucket_or_server_is_an_outage(mock_s3, point_at):
    point_at(mock_s3)
    with pytest.raises(Unavailable):
        await Blobs("s3://absent").get("a" * 36)
    point_at(f"http://127.0.0.1:{free_port()}")
    with pytest.raises(Unavailable):
        await Blobs("s3://blobs").put(b"x")


def test_an_unknown_scheme_names_the_setting():
    with pytest.raises(ValueError, match="FIRELANE_BLOB_URL"):
        Blobs("ftp://host/folder")
