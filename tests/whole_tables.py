"""Tables as tests compare them: each in one piece, by ascending id."""

from dataclasses import replace

import numpy as np

from shardrec.embedding.state import TableState


def states(tables):
    chunks = list(tables.chunks())
    return {
        name: joined([chunk[name] for chunk in chunks if name in chunk], table.width)
        for name, table in tables.tables.items()
    }


def joined(parts, width):
    if not (parts := [part for part in parts if len(part.ids)]):
        return TableState(np.empty(0, np.int64), np.empty((0, width), np.float32))
    first, order = parts[0], np.argsort(np.concat([part.ids for part in parts]))

    def whole(array_of):
        return np.concat([array_of(part) for part in parts])[order]

    return replace(
        first,
        ids=whole(lambda part: part.ids),
        rows=whole(lambda part: part.rows),
        state={name: whole(lambda part, name=name: part.state[name]) for name in first.state},
        idle=None if first.idle is None else whole(lambda part: part.idle),
        waiting=None,
    )
