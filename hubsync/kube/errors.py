"""Every way in which a request to Kubernetes fails. Nothing above this package sees an aiohttp exception."""

import re

from hubsync.model.errors import HubsyncError
from hubsync.model.json import Json

# A server's message can quote a whole pod template. Its start names the field, and its end the fault.
_MOST_CHARACTERS = 500

# A match may lead to a delete, so each wording is tied to an end of the cause, which the quoted value cannot
# reach: an invalid value comes before the explanation, and a forbidden one is not quoted.
_IMMUTABLE = re.compile(
    r"Invalid value: .*: (?:[\w .]+ is immutable|may not change once set|cannot change roleRef)\.?\Z"
    r"|Forbidden: (?:[\w.]+ is immutable|updates to .* are forbidden|pod updates may not change fields)",
    re.DOTALL,
)


class KubeError(HubsyncError):
    """A request to Kubernetes failed."""


class Unreachable(KubeError):
    """No whole answer came: the network, TLS or a deadline. A write may have happened all the same."""


class ApiError(KubeError):
    """The server answered with an error. `action` is what we asked, such as "list policies in team-a"."""

    def __init__(self, action: str, status: int, answer: Json, advice: str = "") -> None:
        self.status = status
        self.reason: str = answer.get("reason") or ""
        self.message: str = answer.get("message") or ""
        self.details: Json = answer.get("details") or {}
        said = " ".join(self.message.split())
        if len(said) > _MOST_CHARACTERS:
            said = f"{said[: _MOST_CHARACTERS // 2]} ... {said[-_MOST_CHARACTERS // 2 :]}"
        super().__init__(f"cannot {action}: {said} (HTTP {status})" + (f": {advice}" if advice else ""))

    @property
    def missing_namespace(self) -> bool:
        return self.status == 404 and self.details.get("kind") == "namespaces" and "group" not in self.details

    @property
    def immutable(self) -> bool:
        """Whether the only fault is a change to fields that cannot change, so a new object would be taken."""
        causes = self.details.get("causes") or []
        return (
            self.status == 422
            and bool(causes)
            and all(_IMMUTABLE.match(c.get("message", "")) for c in causes)
        )
