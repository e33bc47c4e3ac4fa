"""The folder of CTranslate2's copies, and the views that are too large for one."""

import pytest
import toy

from orchestrator.engines import conversions, ctranslate
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.errors import InputError
from orchestrator.languages import Direction

EN_DE, EN_CS = Direction("en", "de"), Direction("en", "cs")


@pytest.fixture
def converted(tmp_path, monkeypatch):
    """The directions that were converted, in a new and empty folder."""
    directions, assemble = [], ctranslate.assemble

    def noting(view, *more):
        directions.append(view.direction)
        return assemble(view, *more)

    monkeypatch.setenv(conversions.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(ctranslate, "assemble", noting)
    return directions


def assert_translates(trained, direction):
    source, target = (toy.lines(trained, f"test.{code}")[:1] for code in direction)
    assert (
        Translator.of(toy.stored(trained), 2, EnginePool()).translate(source, direction) == target
    )


def test_a_view_is_converted_once_and_again_if_its_copy_is_damaged(trained, converted, tmp_path):
    for direction in (EN_DE, EN_CS, EN_DE, EN_CS):
        assert_translates(trained, direction)
    assert converted == [EN_DE, EN_CS]
    for file in tmp_path.rglob("model.bin"):
        file.write_bytes(file.read_bytes()[:1000])
    assert_translates(trained, EN_DE)
    assert converted == [EN_DE, EN_CS, EN_DE]


def test_the_copy_that_was_used_longest_ago_goes(trained, converted, tmp_path, monkeypatch):
    (mine := tmp_path / "mine.txt").write_text("not a conversion")
    assert_translates(trained, EN_DE)
    size = sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file())
    monkeypatch.setenv(conversions.SIZE_VARIABLE, str(2.7 * size / 1e9))
    for direction in (EN_CS, EN_DE, EN_DE.reverse, EN_DE, EN_CS):
        assert_translates(trained, direction)
    assert converted == [EN_DE, EN_CS, EN_DE.reverse, EN_CS]
    monkeypatch.setenv(conversions.SIZE_VARIABLE, "0")
    assert_translates(trained, EN_DE)
    assert not list(tmp_path.rglob("model.bin")) and mine.exists()
    monkeypatch.setenv(conversions.SIZE_VARIABLE, "20GB")
    with pytest.raises(InputError, match="should be a number of gigabytes"):
        assert_translates(trained, EN_DE)


def test_a_folder_that_takes_no_writes_is_done_without(trained, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv(conversions.FOLDER_VARIABLE, str(tmp_path / "file"))
    assert_translates(trained, EN_DE)


def test_a_view_whose_new_rows_make_a_tensor_too_large_goes_to_torch(
    trained, converted, monkeypatch
):
    base = Translator.of(toy.stored(trained), 2, EnginePool()).lineage.view(EN_DE)
    table = 4 * base.vocabulary.size * base.architecture.width
    monkeypatch.setattr(conversions, "_MOST_TENSOR_BYTES", table)
    for direction in (EN_DE, EN_CS):
        assert_translates(trained, direction)
    assert converted == [EN_DE]
