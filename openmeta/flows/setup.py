"""A setup as the database knows it, whether it is ours, pulled or imported."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

Scalar = bool | int | float | str | None
_OUR_VERSION = re.compile(r"[\w.-]+=[^=,]+(,[\w.-]+=[^=,]+)*")


def version_parts(version: str) -> dict[str, str]:
    """Return the revision of each part in a version of ours, as `j48=1,oner=2`. Others write theirs differently."""
    is_ours = re.fullmatch(r"[\w.-]+=[^=,]+(,[\w.-]+=[^=,]+)*", version)
    return dict(part.split("=") for part in version.split(",")) if is_ours else {}


@dataclass(frozen=True, eq=False)
class Setup:
    """A flow with every parameter and its seed fixed."""

    flow: str  # without parameters: `bagging(j48)`, `weka.J48`
    expression: str  # short and readable: `bagging(j48(min_leaf=5))`
    version: str = ""  # the revisions of our learners, the versions of libraries, or a server's external version
    parameters: Mapping[str, Scalar] = field(default_factory=dict)  # a component's are named `estimator__min_leaf`
    is_default: bool | None = None  # None where nobody knows the defaults
    learner: str = ""  # the algorithm that several flows implement; the flow's own name if empty
    properties: Mapping[str, Scalar] = field(default_factory=dict)  # family, base_learner, kernel, randomised
    distinction: str = ""  # whatever else sets it apart, such as a server's id where parameters are unknown

    @cached_property
    def key(self) -> str:
        """Equal for two setups exactly when one's results stand for the other's."""
        content = [self.flow, self.version, sorted(self.parameters.items()), self.distinction]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def is_ours(setup: Setup) -> bool:
    """Return whether a release of openmeta could have run it. Others write versions as `Weka_3.9` or `sklearn==1.0`."""
    return _OUR_VERSION.fullmatch(setup.version) is not None
