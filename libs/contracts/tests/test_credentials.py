"""The spellings in which a secret is recognised."""

import base64

import pytest

from firelane_contracts.credentials import spellings

SECRET = b"s3cret?>~of>?the~app"


def is_recognised(echo):
    # As it is often pasted, with the end of its line.
    return any(form in echo for form in spellings([f"{SECRET.decode()}\n"]))


@pytest.mark.parametrize("before", [b"", b"Bearer ", b"user:", b"token "])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.b16encode])
def test_a_secret_is_recognised_wherever_it_stands_in_an_encoded_text(before, encode):
    assert is_recognised(encode(before + SECRET + b";more").decode())
    assert not is_recognised(encode(before + SECRET.swapcase()).decode())


def test_a_secret_is_recognised_in_lower_case_hex():
    assert is_recognised(SECRET.hex())
