"""What tells a hub from another cache served at the same address."""

from openmeta.store.store import Store


def hub_identity(store: Store) -> str:
    """Return the cache's identity. An empty cache gets its database now, since the identity must last."""
    if not store.database.path.exists():
        with store.transaction():
            pass
    return store.value("SELECT identity FROM hub_identity")
