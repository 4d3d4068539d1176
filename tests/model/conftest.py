import pytest
import yaml

from hubsync.model.config import load_config


@pytest.fixture
def load(tmp_path):
    """Loads a config from bytes, text, or the keys of its document."""

    def load(text=None, watch="", **document):
        path = tmp_path / "config.yaml"
        text = yaml.safe_dump(document) if text is None else text
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(str(path), watch)

    return load


@pytest.fixture
def kind_of(load):
    """The Kind that a config entry for the object's type gives."""

    def kind_of(obj, **entry):
        entry |= {"apiVersion": obj["apiVersion"], "kind": obj["kind"]}
        return load(profiles=[], kinds=[entry]).kinds[0]

    return kind_of


@pytest.fixture(scope="session")
def ocm():
    return {kind.name: kind for kind in load_config(None).kinds}
