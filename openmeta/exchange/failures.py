"""The ways in which a request to a server fails."""

from openmeta.errors import InputError, ServerError


class Refusal(ServerError):
    """The server understood and said no. `code` is OpenML's, or 0 if the reply had none."""

    def __init__(self, message: str, code: int = 0, information: str = "", status: int = 412) -> None:
        super().__init__(message)
        self.code, self.information, self.status = code, information, status


class Uncertain(ServerError):
    """An upload got no usable reply, so the server may or may not have stored it."""


class Unreachable(ServerError):
    """The server is down, or no connection to it could be made."""


class OtherHub(ServerError):
    """The hub that answers is not known to be the one that gave the cache its ids."""

    def __init__(self, server: str, evidence: str = "") -> None:
        doubt = f"may not be the one that this cache's ids came from ({evidence})"
        super().__init__(
            f"the hub that now answers at {server} {doubt if evidence else 'is not the one that this cache knows'}; "
            "`openmeta switch-hub` sets the earlier one's ids aside and goes on with it"
            + (", and with --same keeps them" if evidence else "")
        )


class KeyRefused(InputError):
    """The server wants a key, or another one."""


class WrongChecksum(ServerError):
    """A file came alike twice, without the MD5 of its description."""


class Transient(Exception):
    """Worth another attempt, and never seen outside the client. `handled`: the server may have acted on the request.

    With a `refusal`, that is what the failure means if it persists.
    """

    def __init__(
        self, cause: str, handled: bool = True, connected: bool = True, refusal: Refusal | None = None
    ) -> None:
        super().__init__(cause)
        self.handled, self.connected, self.refusal = handled, connected, refusal
