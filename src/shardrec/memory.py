"""How much memory this process has, and may have."""

import os
import resource
from contextlib import suppress
from pathlib import Path

_SURE_TO_FIT = 4 << 20
_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _cgroup_limits() -> list[int]:
    """Of the process's own groups and those above, in version 1 and 2 of Linux's layout."""
    limits = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # It is hidden from a container, or says "max".
                limits.append(int((_CGROUPS / controllers / folder / file).read_text()))
    return limits


def has_room(size: int) -> bool:
    """Whether that many more bytes fit beside those that the process holds, mapped files aside."""
    if size < _SURE_TO_FIT:
        return True
    _, resident, mapped, *_ = map(int, Path("/proc/self/statm").read_text().split())
    return (resident - mapped) * os.sysconf("SC_PAGE_SIZE") + size <= memory_limit()


def memory_limit(sharers: int = 1) -> int:
    """Bytes for each of that many processes on this machine. Swap is not counted."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    own = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS)]
    shared = min([machine, *_cgroup_limits()]) // sharers
    return min([shared, *(limit for limit in own if limit != resource.RLIM_INFINITY)])
