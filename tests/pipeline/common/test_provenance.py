from importlib import metadata

import pytest

from onmar.pipeline.common import provenance


@pytest.mark.parametrize("library", ["optuna", "river", "av", "pillow"])
def test_the_stamp_changes_with_a_librarys_version(library, monkeypatch):
    before = provenance.code()
    installed = metadata.version
    assert provenance.versions()[library] == installed(library)
    monkeypatch.setattr(metadata, "version", lambda name: "0.1" if name == library else installed(name))
    monkeypatch.setattr(provenance, "versions", provenance.versions.__wrapped__)  # Both are cached.
    assert provenance.code.__wrapped__() != before
