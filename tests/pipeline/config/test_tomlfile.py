import pytest

from onmar.pipeline import InputError
from onmar.pipeline.config import tomlfile
from onmar.pipeline.config.settings import DatasetSettings


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("```toml", "lines of backticks"),
        ("limit =\u00a0100", "no-break"),
        ("path = \u201cloans.csv\u201d", "curly quotes"),
        ('path = "C:\\data\\loans.csv"', "single quotes"),
        ("skip_bad = True", "lower case"),
        ("theta_p = 0,9", "decimal point"),
        ("path = loans.csv", "needs quotes"),
        ('limit = "100"', "remove the quotes"),
        ('colours = "x"', "unknown key 'colours'; choose from"),
    ],
)
def test_a_usual_mistake_is_named(line, cause, tmp_path):
    (tmp_path / "file.toml").write_text(f"# A note\n{line}\n", "utf-8")
    with pytest.raises(InputError, match=cause):
        tomlfile.validate(DatasetSettings, tomlfile.read(tmp_path / "file.toml"), "file")
