from tests.servers import client, hub, store  # noqa: F401
