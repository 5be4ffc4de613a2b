"""Keys to a hub. Only their hashes are kept, in a file beside the database, where SQL cannot read them."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from openmeta.errors import InputError, OpenMetaError, unknown
from openmeta.store.files import replacing
from openmeta.store.store import Store

_Keys = dict[str, dict[str, str]]  # a key's hash -> its user and its date
_ID_LENGTH = 8


def create_key(store: Store, user: str) -> str:
    """Return a new key for `user`. It cannot be shown again."""
    if not re.fullmatch(r"[\w.@-]+( [\w.@-]+)*", user) or len(user) > 64:
        raise InputError(f"a user's name must be up to 64 letters, digits, spaces and _.@-, unlike {user!r}")
    key = secrets.token_hex(16)
    with _changing(store) as keys:
        keys[_hash(key)] = {"user": user, "created": datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")}
    return key


def revoke_key(store: Store, user_or_id: str) -> int:
    """Revoke one key by its id, or all of a user's, and return how many. A running hub heeds it at once."""

    def matching(keys: _Keys) -> list[str]:
        return [digest for digest, key in keys.items() if user_or_id in (key["user"], digest[:_ID_LENGTH])]

    if not matching(known := _read(store)):
        raise unknown("user or key id", user_or_id, [key["user"] for key in known.values()])
    with _changing(store) as keys:
        return len([keys.pop(digest) for digest in matching(keys)])


def list_keys(store: Store) -> pd.DataFrame:
    rows = [(digest[:_ID_LENGTH], key["user"], key["created"]) for digest, key in _read(store).items()]
    return pd.DataFrame(rows, columns=["id", "user", "created"])


def has_keys_file(store: Store) -> bool:
    """Return whether a key was ever made. The file outlasts its last key, so that revoking never opens a hub."""
    return _path(store).exists()


def user_of(store: Store, key: str) -> str | None:
    return _read(store).get(_hash(key), {}).get("user")


def _path(store: Store) -> Path:
    return store.folder / "hub-keys.json"


def _hash(key: str) -> str:
    """Return a key's hash. A key is 128 random bits, so a fast hash is enough."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def _read(store: Store) -> _Keys:
    try:
        keys = json.loads(_path(store).read_bytes())
        return {digest: {"user": key["user"], "created": key["created"]} for digest, key in keys.items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, AttributeError, KeyError, TypeError):
        raise OpenMetaError(
            f"cannot read the keys in {_path(store)}; restore the file, or delete it and make new keys at once"
        ) from None


@contextmanager
def _changing(store: Store) -> Iterator[_Keys]:
    with store.transaction():  # The database's lock keeps two writers apart.
        keys = _read(store)
        yield keys
        with replacing(_path(store)) as aside:
            aside.touch(mode=0o600)
            aside.write_text(json.dumps(keys, indent=1), encoding="utf-8")
