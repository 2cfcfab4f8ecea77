import pytest
from hypothesis import given
from hypothesis import strategies as st

from firelane_platform.vault import Vault, WrongKey

OLD, NEW = "o" * 32, "ñ" * 40


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_comes_back_in_another_process(text):
    assert Vault(NEW).open(Vault(NEW).seal(text)) == text


def test_the_same_text_never_seals_the_same_way():
    vault = Vault(NEW)
    assert vault.seal("hunter2") != vault.seal("hunter2")


def test_a_rotation_opens_old_values_and_seals_with_the_new_key():
    rotating = Vault(NEW, [OLD])
    assert rotating.open(Vault(OLD).seal("a")) == "a"
    assert Vault(NEW).open(rotating.seal("b")) == "b"


@pytest.mark.parametrize(
    "sealed",
    [Vault(OLD).seal("a"), Vault(NEW).seal("abc")[:-4], "", "v1.", "v1.é", "v2.AAAA", "plain"],
    ids=["other key", "cut short", "empty", "no data", "not base64", "later version", "not sealed"],
)
def test_a_foreign_or_damaged_value_names_the_setting(sealed):
    with pytest.raises(WrongKey, match="FIRELANE_SECRET_KEY"):
        Vault(NEW).open(sealed)


def test_a_short_key_is_refused():
    with pytest.raises(ValueError, match="32 characters"):
        Vault("k" * 31)
