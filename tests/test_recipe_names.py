"""A recipe file means the same by its name as by its path."""

import pytest

from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.storage.home import Home
from chromantis_assets.studies.definition import resolve_study
from chromantis_models.core.exceptions import ChromantisError


def home_with(folder, **recipes):
    (folder / "recipes").mkdir()
    for name, text in ({"narrow": "width = 8"} | recipes).items():
        (folder / "recipes" / f"{name}.toml").write_text(text)
    return Home(folder)


@pytest.mark.parametrize(
    "text", ['base = "default"', 'members = { "narrow.toml" = 1, network = 2 }', 'base = "pair"', 'base = "narrow"']
)
def test_a_name_a_path_and_a_studys_base_give_the_same_members(tmp_path, text):
    home = home_with(tmp_path, mine=f"{text}\nepochs = 7", pair='members = { "narrow.toml" = 1, narrow = 1, B0 = 1 }')
    (tmp_path / "study.toml").write_text('seasons = ["2025-26"]\nrecipes.a.base = "mine"')
    book = RecipeBook(home)
    by_name = list(book.members(book.resolve("mine")).values())
    assert {recipe.epochs for recipe in by_name if recipe.family == "network"} == {7}
    assert list(book.members(book.resolve("recipes/mine.toml", tmp_path)).values()) == by_name
    study = resolve_study(book, str(tmp_path / "study.toml"), [])
    assert list(book.members(study.recipes["a"]).values()) == by_name


def test_another_process_finds_the_members_of_a_fold_key(tmp_path):
    home = home_with(tmp_path, mine='base = "default"\nepochs = 7', broken="epochs = -1")
    members = RecipeBook(home).members("mine")
    assert len(members) == 3
    assert {name: RecipeBook(home)[name] for name in members} == members


def test_mixtures_that_name_each_other_are_refused(tmp_path):
    home = home_with(tmp_path, a="members = { b = 1 }\nepochs = 7", b='members = { "a.toml" = 1 }')
    with pytest.raises(ChromantisError, match="contains itself"):
        RecipeBook(home).members("a")
