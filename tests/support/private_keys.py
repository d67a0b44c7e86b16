"""Reading an RSA key tests its primes, and the tests read the same few keys again and again."""

from contextlib import contextmanager
from functools import cache
from unittest import mock

import jwt.algorithms
from cryptography.hazmat.primitives import serialization


@contextmanager
def remembered():
    read = cache(serialization.load_pem_private_key)
    with (
        mock.patch.object(serialization, "load_pem_private_key", read),
        mock.patch.object(jwt.algorithms, "load_pem_private_key", read),
    ):
        yield
