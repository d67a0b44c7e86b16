"""A secret is still a secret in the encodings that everyday programs write."""

import base64
import json
import random
import string
from urllib.parse import quote, quote_plus

import pytest

from mustered.model.errors import Refused
from mustered.store.state.secret_mask import MASK, Mask

SECRET = 'p4ss/w0rd+with "odd" <signs>&é?~~~'
OWN_KEY = "tsk_" + "aB3-" * 10 + "xyz"


def b64(text):
    return base64.b64encode(text.encode()).decode()


ENCODINGS = {
    "base64": b64,
    "base64 of a line": lambda secret: b64(secret + "\n"),
    "basic header 1": lambda secret: b64(f"ana:{secret}"),
    "basic header 2": lambda secret: b64(f"dave:{secret}"),
    "base64url": lambda secret: base64.urlsafe_b64encode(secret.encode()).decode().rstrip("="),
    "url": lambda secret: quote(secret, safe=""),
    "path": quote,
    "form": quote_plus,
    "url in lower case": lambda secret: quote(secret, safe="").lower(),
    "json": lambda secret: json.dumps(secret),
    "json of php": lambda secret: json.dumps(secret).replace("/", r"\/"),
    "json of go": lambda s: json.dumps(s, ensure_ascii=False).translate({c: rf"\u{c:04x}" for c in b"<>&"}),
    "json in json": lambda secret: json.dumps(json.dumps(secret)),
    "hex": lambda secret: secret.encode().hex(),
    "hex in upper case": lambda secret: secret.encode().hex().upper(),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_an_encoded_secret_is_masked_and_the_text_around_it_stays(encode):
    before, after = Mask(None, [SECRET])(f"sent {encode(SECRET)} today").split(MASK)
    assert (before[:5], after[-6:], len(before + after) < 24) == ("sent ", " today", True)


@pytest.mark.parametrize("name", ["base64", "basic header 1", "basic header 2", "hex"])
@pytest.mark.parametrize("key", [OWN_KEY, "ghs_" + "aB3" * 12])
def test_a_key_that_is_known_only_by_its_form_is_masked_too(name, key):
    assert Mask(None)(f"Basic {ENCODINGS[name](key)} sent") == f"Basic {MASK} sent"


def test_wrapped_output_gives_no_secret_away_though_it_is_read_a_line_at_a_time():
    chance = random.Random(1)
    for _ in range(200):
        secret, before, after = (
            "".join(chance.choices(string.ascii_letters + string.digits, k=chance.randint(*size)))
            for size in ((32, 200), (0, 90), (0, 90))
        )
        mask, lines = Mask(None, [secret]), base64.encodebytes(f"{before}{secret}{after}".encode()).decode().split()
        left = "".join(base64.b64decode(line).decode() for line in lines if mask(line) == line)
        assert not any(secret[start : start + 16] in left for start in range(len(secret) - 15))


def test_other_encoded_text_is_left_alone():
    chance, mask = random.Random(2), Mask(None, [SECRET, "12345678"])
    text = base64.encodebytes(chance.randbytes(50_000)).decode() + chance.randbytes(5000).hex() + f"\n{b64('x' * 99)}"
    assert mask(text) == text


def test_a_write_that_holds_an_encoded_secret_is_refused(ws):
    key = "sk-test-0123456789abcdef"
    ws.do("add_provider", name="llm", kind="openai", key=key)
    with pytest.raises(Refused, match="the stored secret of a provider"):
        ws.new(description=f"Authorization: Basic {b64(f'api:{key}')}")
