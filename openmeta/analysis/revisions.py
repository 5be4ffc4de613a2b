from openmeta.lookup.flows import packages_in  # noqa: F401


def load_named(*_: object) -> None: ...
