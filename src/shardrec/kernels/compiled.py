"""Numba's cache of the compiled kernels: that there is one, and that nothing in it is stale."""

import atexit
import hashlib
import logging
import os
import re
import shutil
import tempfile
from pathlib import Path

import numba
from numba.core.config import reload_config

_IMPORT = re.compile(r"from shardrec\.kernels(?:\.(\w+) import| import (\([^)]*|.*))")


def prepare_cache() -> None:
    """Before any kernel is defined."""
    try:
        cache = _cache_folder()
    except RuntimeError:  # Numba tried NUMBA_CACHE_DIR, the package's folder and the user's cache.
        # A cache is code, so it cannot go under a name that another user could have taken.
        os.environ["NUMBA_CACHE_DIR"] = private = tempfile.mkdtemp(prefix="shardrec-kernels-")
        atexit.register(shutil.rmtree, private, ignore_errors=True)
        reload_config()
        logging.getLogger("shardrec").warning(
            "There is nowhere to keep compiled kernels, so each start compiles them again."
            " Set NUMBA_CACHE_DIR to a folder that you can write to."
        )
        cache = _cache_folder()
    drop_stale(Path(__file__).parent, cache)


def _cache_folder() -> Path:
    return Path(numba.njit(cache=True)(_cache_folder).stats.cache_path)


def drop_stale(sources: Path, cache: Path) -> None:
    """Numba notices a change only in a kernel's own file, and not in the files that it calls.

    After an upgrade, that would run the old code. So each module has a stamp in the cache, named
    by a hash of all that it imports, and without that stamp its compiled kernels are deleted.
    """
    texts = {file.stem: file.read_text(encoding="utf-8") for file in sources.glob("*.py")}
    imports = {
        module: set(re.findall(r"\w+", " ".join(map("".join, _IMPORT.findall(text))))) & set(texts)
        for module, text in texts.items()
    }
    stamps = {file.name for file in cache.glob("*.stamp")}
    for module in texts:
        used = [module]
        for name in used:
            used += sorted(imports[name] - set(used))
        digest = hashlib.sha256("".join(texts[name] for name in used).encode()).hexdigest()
        if (stamp := f"{module}.{digest[:16]}.stamp") not in stamps:
            # With no stamp at all, the cache is new, and another process may be filling it.
            if earlier := [cache / name for name in stamps if name.startswith(f"{module}.")]:
                for file in [*cache.glob(f"{module}.*.nb[ic]"), *earlier]:
                    file.unlink(missing_ok=True)
            (cache / stamp).touch()
