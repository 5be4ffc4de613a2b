from tests.servers import altered, client, hub, store  # noqa: F401
