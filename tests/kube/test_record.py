"""The cursor that a leaf keeps in its ConfigMap."""

import uuid

import pytest

from hubsync.kube.errors import ApiError
from hubsync.leaf.record import NAME, Record
from hubsync.model.markers import Cursor

EPOCH = str(uuid.UUID(int=1))


async def test_a_deposed_process_cannot_put_an_older_cursor_back(kube, cluster):
    deposed, successor = Record(kube, "default"), Record(kube, "default")
    deposed.note(Cursor(0, 1, EPOCH))
    await deposed.save({}, deleting=True)
    await successor.load()
    successor.note(Cursor(0, 9, EPOCH))
    await successor.save({}, deleting=True)

    deposed.note(Cursor(0, 2, EPOCH))
    with pytest.raises(ApiError) as refused:
        await deposed.save({}, deleting=True)

    assert refused.value.status == 409
    assert cluster.get("ConfigMap", NAME, "default")["data"]["cursor"] == f"0 9 {EPOCH}"
