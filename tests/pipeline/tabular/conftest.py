import pytest

from onmar.pipeline.tabular.table import table_to_learn


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def learn(saved):
    """Reads such a file as a table whose target is called class."""

    def read(content, name="table.csv", **options):
        return table_to_learn(saved(content, name), "class", **options)

    return read
