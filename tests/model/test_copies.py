"""How a copy stands against what is placed on its leaf."""

from hypothesis import given
from hypothesis import strategies as st

from hubsync.model import markers
from hubsync.model.copies import Copy, fingerprint, first_unmet, marked, render
from hubsync.model.delivery import WELL, Wanted, standing
from hubsync.model.kinds import Kind

KIND = Kind("example.com", "v1", "Widget", ignore=("/spec/replicas",))
ID = "00000000-0000-0000-0000-000000000001"
TEXT = st.text(st.characters(min_codepoint=1, exclude_categories=["Cs"]), max_size=4)
VALUES = st.recursive(
    st.booleans() | st.integers(-5, 5) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


def live_copy(content, **spec):
    payload = {
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "metadata": {"name": "w", "creationTimestamp": "then", "annotations": {"hubsync.io/leaves": "a"}},
        "spec": {"content": content, "replicas": 1},
    }
    desired = render(KIND, payload, [], "a", {})
    notes = {markers.ORIGIN: ID, markers.DIGEST: f"tag {fingerprint(KIND, desired)}"}
    live = marked(desired, "example.com/v2", notes, uid="u", resourceVersion="7", creationTimestamp="now")
    live["metadata"]["managedFields"] = [{"manager": markers.MANAGER}]
    return live | {"spec": live["spec"] | spec, "status": {"seen": True}}


@given(VALUES)
def test_a_faithful_copy_needs_nothing_whatever_its_status_version_or_ignored_fields(content):
    copy = Copy.of(KIND, live_copy(content, replicas=9))
    assert standing(KIND, Wanted(ID, "tag"), copy, None) == WELL
    assert standing(KIND, Wanted(ID, "newer"), copy, None) is None


@given(VALUES)
def test_a_changed_copy_is_asked_about_unless_its_row_is_held(content):
    copy = Copy.of(KIND, live_copy(content) | {"spec": {"content": [content]}})
    assert standing(KIND, Wanted(ID, "tag"), copy, None) is None
    assert standing(KIND, Wanted(ID), copy, None) == WELL


@given(VALUES, VALUES)
def test_additions_meet_what_was_applied_and_a_changed_value_is_named(applied, added):
    assert first_unmet({"a": [applied]}, {"a": [added, applied], "b": added}) is None
    assert first_unmet({"a": [applied, {"x": "ours"}]}, {"a": [applied, {"x": "theirs"}]}) == "/a/1/x"


@given(st.text())
def test_a_marker_that_someone_edited_is_never_passed_on_to_postgres(text):
    assert markers.Cursor.parse(f"1 2 {ID}{text}") == (None if text else (1, 2, ID))
    assert markers.origin({markers.ORIGIN: text + ID}) == (None if text else ID)
