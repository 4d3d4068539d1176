"""Orders of events and answers that real servers give too rarely to wait for."""

from types import SimpleNamespace

from hubsync.leaf.inventory import Inventory
from hubsync.model import markers
from hubsync.model.kinds import Child, Kind
from tests.support import config_map


def inventory(kind):
    heard = []
    entry = {"kind": kind.name, "retired": False, "definition": kind.to_json()}
    listener = SimpleNamespace(copy_changed=lambda *news: heard.append(news))
    return Inventory(None, entry, listener, None), heard


def copy(version, notes):
    made = config_map("web", "a")
    made["metadata"] |= {"uid": "one", "resourceVersion": str(version), "annotations": notes}
    return made


MARKED = {markers.COPY: "ConfigMap/a/web"}


def test_the_answer_to_our_write_does_not_bring_back_a_copy_that_was_deleted_since():
    copies, _ = inventory(Kind(group="", version="v1", name="ConfigMap"))
    key = ("ConfigMap", "a", "web")

    copies.event(False, copy(9, MARKED))
    assert key in copies.copies
    copies.event(True, copy(10, MARKED))
    copies.put(key, copy(9, MARKED))

    assert not copies.copies


def test_a_child_that_loses_its_marker_is_no_longer_ours():
    parent = Kind(group="example.com", version="v1", name="Parent", child=Child("", "v1", "ConfigMap"))
    children, heard = inventory(parent)
    key = ("Parent", "a", "source")

    children.event(False, copy(1, MARKED | {markers.SOURCE: "Parent/a/source"}))
    assert key in children.copies
    children.event(False, copy(2, {}))

    assert not children.copies
    assert heard == [(key, False), (key, False)]
