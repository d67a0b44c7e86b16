from tests.code.forges.github.conftest import client, db, hub, shop  # noqa: F401
