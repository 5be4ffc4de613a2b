"""Flows and their setups."""

from openmeta.flows.setup import Scalar, Setup
from openmeta.store.database import Database

_PROPERTIES = ("family", "base_learner", "kernel", "randomised")
_TYPES: dict[str, type] = {"bool": bool, "int": int, "float": float, "str": str}


class Setups:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, setup: Setup) -> int | None:
        return self._database.value("SELECT id FROM setup WHERE key = ?", (setup.key,))

    def add(self, setup: Setup) -> int:
        """The setup's id; it is stored if it is new."""
        with self._database.transaction():
            if known := self.find(setup):
                return known
            setup_id = self._database.write(
                f"INSERT INTO setup (flow_id, key, expression, is_default, distinction, {', '.join(_PROPERTIES)}) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    self.add_flow(setup.flow, setup.version, setup.learner),
                    setup.key,
                    setup.expression,
                    setup.is_default,
                    setup.distinction,
                    *(setup.properties.get(name) for name in _PROPERTIES),
                ),
            )
            rows = [(setup_id, name, *_typed(value)) for name, value in setup.parameters.items()]
            self._database.write_many("INSERT INTO parameter VALUES (?, ?, ?, ?)", rows)
            return setup_id

    def add_flow(self, name: str, version: str, learner: str = "") -> int:
        with self._database.transaction():
            known = self._database.value("SELECT id FROM flow WHERE name = ? AND version = ?", (name, version))
            return known or self._database.write(
                "INSERT INTO flow (name, version, learner) VALUES (?, ?, ?)", (name, version, learner or name)
            )

    def load(self, setup_id: int) -> Setup:
        row = self._database.rows(
            "SELECT * FROM setup JOIN flow ON flow.id = setup.flow_id WHERE setup.id = ?", (setup_id,)
        )[0]
        parameters = self._database.rows("SELECT name, type, value FROM parameter WHERE setup_id = ?", (setup_id,))
        return Setup(
            flow=row["name"],
            expression=row["expression"],
            version=row["version"],
            parameters={name: None if kind == "none" else _TYPES[kind](value) for name, kind, value in parameters},
            is_default=None if row["is_default"] is None else bool(row["is_default"]),
            learner=row["learner"],
            properties={name: row[name] for name in _PROPERTIES if row[name] is not None},
            distinction=row["distinction"],
        )


def _typed(value: Scalar) -> tuple[str, Scalar]:
    if value is None:
        return "none", None
    kind = next(name for name, each in _TYPES.items() if isinstance(value, each))
    # SQLite holds neither NaN nor integers beyond 64 bits.
    beyond_sqlite = value != value or (isinstance(value, int) and not -(2**63) <= value < 2**63)
    return kind, str(value) if beyond_sqlite else value
