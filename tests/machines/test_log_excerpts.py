"""The useful part of a failed command's output."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mustered.machines import log_excerpts
from mustered.store.state.secret_mask import Mask

SECRET = "sk-0123456789abcdef"
NOISE = "".join(f"step {number} of the build\n" for number in range(500))
ERRORS = {
    "pytest": ">       assert total() == 3\nE       assert 4 == 3",
    "unittest": "FAIL: test_total (tests.Cart.test_total)\n------",
    "jest": "  ● cart › adds up\n\n    Expected: 3\n    Received: 4",
    "vitest": " FAIL  cart.spec.js > adds up\nAssertionError: expected 4 to be 3",
    "node": "not ok 7 - adds up\n  ---\n  expected: 3",
    "npm": "npm error code ERESOLVE",
    "tsc": "src/cart.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.",
    "go": "    cart_test.go:12: got 4, want 3",
    "rustc": "error[E0308]: mismatched types\n --> src/cart.rs:3:5",
    "cargo": "thread 'adds_up' (41) panicked at src/cart.rs:9:5:\nassertion `left == right` failed",
    "gcc": "cart.c: In function 'main':\ncart.c:1:19: error: 'x' undeclared",
    "make": "make[1]: *** [Makefile:2: all] Error 1",
    "maven": "[ERROR] CartTest.addsUp:12 expected: <3> but was: <4>",
}


def excerpt(output, *notes):
    return log_excerpts.of(output, notes, Mask(None, [SECRET]))


@pytest.mark.parametrize("tool", ERRORS)
def test_the_first_error_and_the_summary_are_kept(tool):
    found = excerpt(f"{NOISE}{ERRORS[tool]}\n{NOISE}{'error: one more' + chr(10) * 20}{NOISE}2 failed\n", "A note.")
    assert ERRORS[tool] in found
    assert found.endswith("2 failed\n\nA note.")


def test_passing_tests_give_way():
    passing = "=== RUN   TestA\n--- PASS: TestA (0.00s)\ntest a ... ok\n  ✓ adds (1 ms)\n" * 200
    assert excerpt(f"{passing}something odd\n{passing}") == "something odd"


def test_it_reads_as_a_terminal_would_show_it():
    link, split = "\x1b]8;;file:a\x07link\x1b]8;;\x1b\\", f"{SECRET[:5]}\x1b[1m{SECRET[5:]}"
    output = f"10%\r99%\r\x1b[2Kdone\r\n\x1b[1;31mred\x1b[0m {link} {split}\0"
    assert excerpt(output) == "done\nred link [secret]"


PIECES = st.sampled_from(
    ["\n", "\r", "\x1b", "\x1b[31m", "error: ", "x" * 290, SECRET, "line\n" * 400, "error: a\n" * 90]
)


@settings(max_examples=40)
@given(st.lists(PIECES, max_size=40), st.lists(PIECES, max_size=3))
def test_it_is_short_and_holds_no_part_of_a_secret(output, notes):
    found = excerpt("".join(output), *notes)
    assert len(found) <= log_excerpts.MOST_CHARS
    assert not any(SECRET[n : n + 5] in found for n in range(len(SECRET) - 4))
