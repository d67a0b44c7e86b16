"""Reading the state's records past the actions, which show no secret."""

from mustered.store.state import state


def stored(ws, table, name):
    with state.opened(ws.workspace) as db:
        return table.get(db, name), table.secret(db, name)
