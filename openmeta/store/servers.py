"""Which hub a server's name stands for.

Another cache may later be served at a hub's address. The ids of only one hub go by the plain name, `lab:8000`. Those
of others that have answered there are set aside under names such as `lab:8000#1`.
"""

from itertools import count

from openmeta.store.aliases import PUBLIC_SERVER, SET_ASIDE, USER
from openmeta.store.store import Store

_NAME_COLUMNS = {"alias": "server", "publication": "server", "run": "origin", "quality": "source", "server": "name"}


def identity(store: Store, server: str) -> str | None:
    """Return the identity of the hub that gave the server's ids, if it is known."""
    return store.value("SELECT identity FROM server WHERE name = ?", (server,))


def bind(store: Store, server: str, hub: str | None) -> None:
    """Record which hub gave the server's ids. With None, they are checked at the next contact."""
    if hub is None:
        store.database.write("DELETE FROM server WHERE name = ?", (server,))
    else:
        store.database.write("INSERT OR REPLACE INTO server VALUES (?, ?)", (server, hub))


def has_ids(store: Store, server: str) -> bool:
    return bool(store.value("SELECT 1 FROM alias WHERE server = ? LIMIT 1", (server,)))


def names_at(store: Store, address: str) -> list[str]:
    """Return the names under which the cache has ids of servers at an address, the plain one first."""
    return [name for name in _names(store) if _address(name) == address]


def set_aside(store: Store, server: str) -> str:
    """Free the plain name for another hub, and return the name that its ids have from now on."""
    with store.transaction():
        name = _free_name(server, _names(store))
        rename(store, server, name)
        return name


def rename(store: Store, old: str, new: str) -> None:
    """Move a server's ids, queue, runs and qualities to a name that has none."""
    with store.transaction():
        for kind in ("task", "suite"):
            for key, row_id in store.aliases.ids(old, kind).items():
                name = store.value(f"SELECT name FROM {kind} WHERE id = ?", (row_id,))
                others = [each for each in store.aliases.of(kind, row_id) if each[0] != old and each[1] == name]
                if name in (key, f"{key}@{old}") and not others:
                    store.tasks.rename(kind, row_id, f"{key}@{new}" if SET_ASIDE in new else key, new)
        for table, column in _NAME_COLUMNS.items():
            store.database.write(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?", (new, old))


def align(store: Store, other: Store) -> None:
    """Rename the servers in the scratch copy of another cache, so that a name means one hub in both.

    Call it before anything is merged.
    """
    taken = {*_names(store), *_names(other)}
    moves: dict[str, str] = {}
    for name in _names(other):
        if name in (USER, PUBLIC_SERVER):
            continue
        ours = names_at(store, _address(name))
        same = next((each for each in ours if _is_same_hub(store, each, other, name)), None)
        if same is None or same in moves.values():
            same = _free_name(_address(name), taken) if ours else name
            taken.add(same)
        moves[name] = same
        hubs = {identity(other, name), *([identity(store, same)] if same in ours else [])}
        if (hub := hubs.pop() if len(hubs) == 1 else None) != identity(store, same):
            bind(store, same, hub)
    # In two steps, since two hubs may have each other's names.
    moves = {old: new for old, new in moves.items() if old != new}
    for old in moves:
        rename(other, old, f"{old}{SET_ASIDE}moving")
    for old, new in moves.items():
        rename(other, f"{old}{SET_ASIDE}moving", new)


def _is_same_hub(store: Store, ours: str, other: Store, theirs: str) -> bool:
    """Where an identity is not known, the ids that both caches have decide."""
    hubs = identity(store, ours), identity(other, theirs)
    if all(hubs):
        return hubs[0] == hubs[1]
    here, there = _meanings(store, ours), _meanings(other, theirs)
    if shared := here.keys() & there.keys():
        return all(here[key] == there[key] for key in shared)
    return not any(hubs) and ours == theirs and SET_ASIDE not in ours


def _meanings(store: Store, server: str) -> dict[tuple[str, str], str]:
    """Return what each id stands for, in terms that are the same in every cache."""
    rows = store.rows(
        "SELECT 'task', key, hash FROM alias JOIN task ON task.id = local_id "
        "WHERE (server, alias.kind) = (:server, 'task') AND hash NOT NULL UNION ALL "
        "SELECT 'run', alias.key, format('%s %.4f', setup.key, coalesce(accuracy, rmse)) FROM alias "
        "JOIN run ON run.id = local_id "
        "JOIN setup ON setup.id = setup_id WHERE (server, kind) = (:server, 'run') "
        "AND coalesce(accuracy, rmse) NOT NULL",
        {"server": server},
    )
    return {(kind, key): meaning for kind, key, meaning in rows}


def _names(store: Store) -> list[str]:
    return store.column("SELECT DISTINCT server FROM alias ORDER BY server")


def _address(name: str) -> str:
    return name.partition(SET_ASIDE)[0]


def _free_name(address: str, taken: set[str] | list[str]) -> str:
    return next(name for number in count(1) if (name := f"{address}{SET_ASIDE}{number}") not in taken)
