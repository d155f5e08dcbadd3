from pathlib import Path

import pytest

from qsr.errors import InputError
from qsr.settings import Settings, flat_defaults, load_settings

YAML = "mapping:\n  max_range: 4\n  vocabulary: lab.csv\n  models:\n    threads: 2\nrecording:\n  up: -y\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_overrides_beat_the_file_which_beats_the_defaults(tmp_path, encoding):
    (tmp_path / "qsr.yaml").write_text(YAML, encoding, newline="\r\n")
    settings = load_settings(tmp_path / "qsr.yaml", {"mapping.models.threads": "3"})
    assert (settings.mapping.max_range, settings.mapping.models.threads) == (4, 3)
    assert settings.mapping.vocabulary == (Path("lab.csv"),) and settings.recording.up == (0, -1, 0)
    assert settings.mapping.new_coverage == Settings().mapping.new_coverage


def test_the_flat_defaults_are_the_defaults():
    assert load_settings(overrides=flat_defaults()) == Settings()


def test_every_setting_is_documented():
    page = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    assert [name for name in flat_defaults() if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mapping:\n\tmax_range: 4", "not valid YAML"),
        ("- 4", "name: value"),
        ("max_range: 4", "no setting 'max_range'"),
        ("mapping: {max_range: far}", "mapping.max_range cannot be 'far'"),
        ("mapping: {max_range: .nan}", "mapping.max_range"),
        ("#" * 200_000, "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_names_its_fault(tmp_path, text, cause):
    (tmp_path / "qsr.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings(tmp_path / "qsr.yaml")
