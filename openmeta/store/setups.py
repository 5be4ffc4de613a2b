"""Flows and their setups."""

import json
from collections.abc import Collection, Sequence

from openmeta.flows.setup import Scalar, Setup
from openmeta.store.database import Database
from openmeta.store.sql import literals

_PROPERTIES = ("family", "base_learner", "kernel", "randomised")
_TYPES: dict[str, type] = {"bool": bool, "int": int, "float": float, "str": str}
_KINDS = {each: name for name, each in _TYPES.items()}


class Setups:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, setup: Setup) -> int | None:
        return self._database.value("SELECT id FROM setup WHERE key = ?", (setup.key,))

    def with_expression(self, expression: str) -> tuple[int, ...]:
        """Return the setups that are written so, one for each version."""
        return tuple(self._database.column("SELECT id FROM setup WHERE expression = ?", (expression,)))

    def flows(self, *, name: str | None = None, learner: str | None = None) -> tuple[str, ...]:
        """Return the names of the stored flows, or of those with this name or algorithm."""
        given = {column: value for column, value in {"name": name, "learner": learner}.items() if value is not None}
        chosen = " AND ".join(f"{column} = :{column}" for column in given) or "TRUE"
        return tuple(self._database.column(f"SELECT DISTINCT name FROM flow WHERE {chosen} ORDER BY name", given))

    def versions(self, flows: Collection[str] | None = None) -> list[tuple[str, str]]:
        """Return each name and version of these flows, or of all, in order."""
        chosen = "TRUE" if flows is None else f"name IN ({literals(flows)})"
        return [
            (row[0], row[1])
            for row in self._database.rows(f"SELECT name, version FROM flow WHERE {chosen} ORDER BY 1, 2")
        ]

    def flows_with_id(self, key: str) -> list[tuple[str, str, str]]:
        """Return the name, version and server of each flow that a server has under this id."""
        query = "SELECT name, version, server FROM alias JOIN flow ON id = local_id WHERE kind = 'flow' AND key = ?"
        return [(row[0], row[1], row[2]) for row in self._database.rows(f"{query} ORDER BY server", (key,))]

    def add(self, setup: Setup) -> int:
        """The setup's id; it is stored if it is new."""
        return self.add_many([setup])[0]

    def add_many(self, setups: Sequence[Setup]) -> list[int]:
        """The same for each, and far faster than one at a time."""
        with self._database.transaction() as connection:
            ids = self._find_many(setups)
            if new := {setup.key: setup for setup in reversed(setups) if setup.key not in ids}:
                in_order = [new[key] for key in dict.fromkeys(setup.key for setup in setups) if key in new]
                flows = dict.fromkeys((setup.flow, setup.version, setup.learner) for setup in in_order)
                flow_ids = {flow[:2]: self.add_flow(*flow) for flow in flows}
                self._database.insert_many(
                    "setup",
                    (
                        {
                            "flow_id": flow_ids[setup.flow, setup.version],
                            "key": setup.key,
                            "expression": setup.expression,
                            "is_default": setup.is_default,
                            "distinction": setup.distinction,
                            **{name: value for name, value in setup.properties.items() if name in _PROPERTIES},
                        }
                        for setup in in_order
                    ),
                )
                ids |= self._find_many(in_order)
                connection.executemany(
                    "INSERT INTO parameter VALUES (?, ?, ?, ?)",
                    [
                        (ids[setup.key], name, *_typed(value))
                        for setup in in_order
                        for name, value in setup.parameters.items()
                    ],
                )
        return [ids[setup.key] for setup in setups]

    def _find_many(self, setups: Sequence[Setup]) -> dict[str, int]:
        query = "SELECT key, id FROM setup WHERE key IN (SELECT value FROM json_each(?))"
        return dict(map(tuple, self._database.rows(query, (json.dumps([setup.key for setup in setups]),))))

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
    kind = _KINDS.get(type(value)) or next(name for name, each in _TYPES.items() if isinstance(value, each))
    # SQLite holds neither NaN nor integers beyond 64 bits.
    beyond_sqlite = value != value or (isinstance(value, int) and not -(2**63) <= value < 2**63)
    return kind, str(value) if beyond_sqlite else value
