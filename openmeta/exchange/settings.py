"""Which server to talk to, and with which key."""

import configparser
import ipaddress
import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

from openmeta.errors import InputError
from openmeta.store.aliases import PUBLIC_SERVER, server_name

API_PATH = "/api/v1/xml"
# A hub names itself in this header of every reply, and refuses a request in which it names another.
IDENTITY_HEADER = "X-OpenMeta-Hub"


def choose_server(server: str | None, api_key: str | None) -> tuple[str, str | None]:
    """The server's base address and the key. openml-python's key goes only to openml-python's server, and
    not in the clear if its config says https.
    """
    config = _openml_config()
    theirs = config.get("server") or PUBLIC_SERVER
    address = _base_address(server or os.environ.get("OPENMETA_SERVER") or theirs)
    key = api_key or os.environ.get("OPENMETA_API_KEY")
    if not key and server_name(theirs) == server_name(address):
        is_downgraded = address.startswith("http:") and _base_address(theirs).startswith("https:")
        key = None if is_downgraded else config.get("apikey")
    return address, (key or "").strip() or None


def openml_cache_folder() -> Path:
    """Return the folder under which openml-python keeps what it has downloaded."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    default = home / "openml" if sys.platform == "linux" else "~/.openml"
    return Path(_openml_config().get("cachedir") or os.environ.get("OPENML_CACHE_DIR") or default).expanduser()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _base_address(server: str) -> str:
    server = server.strip()
    try:
        parts = urlsplit(server if "://" in server else f"//{server}")
        is_sound = bool(parts.hostname) and parts.port != 0 and parts.scheme in ("", "http", "https")
    except ValueError:
        is_sound = False
    # The address is not repeated, in case it holds a secret.
    if not is_sound or parts.query or parts.username is not None:
        raise InputError("the server's address must look like https://host or http://host:port, with no key in it")
    if server_name(server) == PUBLIC_SERVER:
        return f"https://www.{PUBLIC_SERVER}"
    scheme = parts.scheme or ("http" if is_loopback(parts.hostname or "") else "https")
    return f"{scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/xml').removesuffix('/api/v1')}"


def _openml_config() -> dict[str, str]:
    home = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    path = (home / "openml" if sys.platform == "linux" else Path("~/.openml")).expanduser() / "config"
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string("[openml]\n" + path.read_text(encoding="utf-8"))
    except OSError:
        return {}
    except (configparser.Error, UnicodeError):
        raise InputError(f"cannot read {path}: each line must be `name = value`") from None
    return {name: value.strip("'\"") for name, value in parser.items("openml")}
