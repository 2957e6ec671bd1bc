"""Object stores and HDFS, through Arrow's file systems. Importing this does not import Arrow."""

import errno
import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cache, lru_cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from shardrec.errors import DataError, InputError, RetryableError

_SCHEMES = {"s3": "s3", "s3a": "s3", "oss": "oss", "gs": "gs", "hdfs": "hdfs", "viewfs": "viewfs"}
_HADOOP = ("hdfs", "viewfs")
_PREFIXES = {"s3": "AWS_", "oss": "OSS_"}
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/]*)(.*)", re.DOTALL)
_DENIED = re.compile(
    "ACCESS_DENIED|SIGNATURE_DOES_NOT|INVALID_ACCESS_KEY|PERMISSION_DENIED|status 40[13]"
)
_NO_BUCKET = re.compile("NO_SUCH_BUCKET|Bucket '.*' not found")
_BOOKKEEPING = ("_SUCCESS", ".crc", ".done", "._COPYING_")
_COPY_BYTES = 10 << 20
_COPIES_IN_FLIGHT = 8
_MAX_S3_BYTES = 10_000 * (10 << 20)  # S3 takes that many parts, and Arrow fixes their size.
# By default, AWS's client gives up after 3 s of silence, and Google's keeps trying for 15 minutes.
_CONNECT_SECONDS, _SILENT_SECONDS = 10, 60


class Entry(NamedTuple):
    url: str
    size: int
    changed: int | None


def is_remote(path: str | os.PathLike[str]) -> bool:
    return isinstance(path, str) and bool(_URL.match(path)) and not path.startswith("file://")


def connect(url: str) -> tuple[Any, str]:
    """The file system of an address, and the path in it."""
    parts = _URL.match(url)
    assert parts is not None
    name, host, path = parts.groups()
    if (scheme := _SCHEMES.get(name.lower())) is None:
        raise InputError(f"{name}://: files are local, or at s3://, oss://, gs:// or hdfs://.")
    if "@" in url.partition("://")[2].partition("/")[0] or (":" in host and scheme not in _HADOOP):
        raise InputError(f"{name}://: an address holds no login. Put keys in the environment.")
    if not (host or scheme in _HADOOP):
        raise InputError(f"{url}: names no bucket. Write {name}://BUCKET/PATH.")
    prefix = _PREFIXES.get(scheme, ())
    settings = frozenset(pair for pair in os.environ.items() if pair[0].startswith(prefix))
    with reaching(url):
        system = _file_system(scheme, host, settings)
    path = path.rstrip("/")
    return system, (path or "/") if scheme in _HADOOP else host + path


@lru_cache(maxsize=32)
def _file_system(scheme: str, host: str, settings: frozenset[tuple[str, str]]) -> Any:
    from pyarrow import fs

    if scheme in _HADOOP:
        return fs.FileSystem.from_uri(f"{scheme}://{host or 'default'}/")[0]
    if scheme == "gs":
        return fs.GcsFileSystem(retry_time_limit=timedelta(seconds=_SILENT_SECONDS))
    given = dict(settings)
    if scheme == "oss":
        options = _oss_options(host, given)
    elif address := given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL"):
        region = given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION") or "us-east-1"
        options = {"endpoint_override": address, "region": region}
    else:
        options = {"region": fs.resolve_s3_region(host)}
    return fs.S3FileSystem(
        connect_timeout=_CONNECT_SECONDS, request_timeout=_SILENT_SECONDS, **options
    )


def _oss_options(bucket: str, given: dict[str, str]) -> dict[str, Any]:
    names = "OSS_ENDPOINT", "OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET"
    if missing := [name for name in names if not given.get(name)]:
        raise InputError(f"oss://{bucket}: set {' and '.join(missing)} in the environment.")
    endpoint, key, secret = (given[name] for name in names)
    return {
        "endpoint_override": endpoint,
        "access_key": key,
        "secret_key": secret,
        "session_token": given.get("OSS_SESSION_TOKEN"),
        "region": given.get("OSS_REGION", "us-east-1"),
        # OSS wants the bucket in the host's name, for which a numeric address has no room.
        "force_virtual_addressing": not re.fullmatch(r"(\w+://)?[\d.:]+/?", endpoint),
    }


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Tell a wrong address or key from a store that may answer later."""
    try:
        yield
    except OSError as error:
        cause = str(error).strip()
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            way_out = "Free some space, or set TMPDIR to a larger disk."
            raise RetryableError(f"{url}: cannot be copied: {error.strerror}. {way_out}") from None
        if isinstance(error, FileNotFoundError) or _NO_BUCKET.search(cause):
            raise DataError(f"{url}: does not exist. Check the bucket and the path.") from None
        if isinstance(error, PermissionError) or _DENIED.search(cause):
            raise InputError(f"{url}: access is denied. Check the keys. ({cause})") from None
        if "libhdfs" in cause or "libjvm" in cause:
            way_out = "Set JAVA_HOME, HADOOP_HOME and CLASSPATH."
            raise InputError(f"{url}: Hadoop's client is missing. {way_out} ({cause})") from None
        raise RetryableError(f"{url}: {cause}\n  Check the endpoint, and try again.") from None


def is_store_fault(error: Exception) -> bool:
    """Arrow raises OSError both for a store that fails and for bytes that it cannot decode."""
    return bool(re.search(r"AWS Error|google::cloud|HDFS", str(error)))


def file_at(url: str) -> Entry | None:
    system, path = connect(url)
    with reaching(url):
        info = system.get_file_info(path)
    return Entry(url, info.size, info.mtime_ns) if info.is_file else None


def files_under(url: str) -> list[Entry]:
    """At any depth, in the order that a walk of sorted folders gives. There may be none."""
    from pyarrow import fs

    system, path = connect(url)
    with reaching(url):
        infos = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
    # Hadoop may answer with whole addresses.
    found = [(i.path.partition(path.rstrip("/") + "/")[2], i) for i in infos if i.is_file]
    found.sort(key=lambda pair: pair[0].split("/"))
    return [Entry(f"{url.rstrip('/')}/{name}", i.size, i.mtime_ns) for name, i in found]


def data_files(url: str, is_glob: bool = True) -> list[Entry]:
    """The file, or those that a folder or a glob holds, less hidden ones and bookkeeping."""
    if file := file_at(url):
        return [file]
    parts = url.rstrip("/").split("/")
    fixed = list(takewhile(lambda part: not (is_glob and re.search(r"[*?[]", part)), parts[3:]))
    base, pattern = "/".join(parts[:3] + fixed), parts[3 + len(fixed) :]
    found = files_under(base)
    return [file for file in found if _fits(file.url[len(base) + 1 :].split("/"), pattern)]


def is_marker(name: str, asked: Iterable[str] = ()) -> bool:
    """Whether a name is bookkeeping, as Spark's is, that no part of a path asks for."""
    is_hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return (is_hidden or name.endswith(_BOOKKEEPING)) and not any(
        part == name or (part.startswith("_") and fnmatchcase(name, part)) for part in asked
    )


def _fits(names: list[str], pattern: list[str]) -> bool:
    if not pattern:
        return not any(map(is_marker, names))
    if not names or is_marker(names[0], pattern):
        return False
    if pattern[0] == "**":
        return _fits(names, pattern[1:]) or _fits(names[1:], pattern)
    return fnmatchcase(names[0], pattern[0]) and _fits(names[1:], pattern[1:])


def download(url: str, file: Path) -> None:
    system, path = connect(url)
    with (
        reaching(url),
        system.open_input_stream(path, compression=None) as stream,
        file.open("wb") as copy,
    ):
        shutil.copyfileobj(stream, copy, _COPY_BYTES)


def upload(file: Path, url: str) -> Entry:
    """It appears whole. Ctrl-C takes effect once it has.

    Arrow cannot abandon an object: closing or dropping its stream publishes what was written so
    far. So the work is done on a thread, which no signal interrupts.
    """
    with ThreadPoolExecutor(1, "shardrec-upload") as pool:
        return pool.submit(_upload, file, url).result()


def _upload(file: Path, url: str) -> Entry:
    system, path = connect(url)
    if system.type_name == "s3" and file.stat().st_size > _MAX_S3_BYTES:
        raise InputError(f"{url}: a file here holds {_MAX_S3_BYTES // 10**9} GB. Write it locally.")
    folder, _, name = path.rpartition("/")
    # In Hadoop a file is seen while it is written, so it is renamed into its place.
    target = f"{folder}/.{name}.partial" if system.type_name == "hdfs" else path
    with file.open("rb") as source, reaching(url):
        with system.open_output_stream(target, compression=None) as stream:
            for count, data in enumerate(iter(partial(source.read, _COPY_BYTES), b""), 1):
                stream.write(data)
                if count % _COPIES_IN_FLIGHT == 0:  # Arrow would queue the whole file in memory.
                    stream.flush()
        if target != path:
            system.move(target, path)
        info = system.get_file_info(path)
    return Entry(url, info.size, info.mtime_ns)


def delete(url: str) -> None:
    system, path = connect(url)
    with reaching(url):
        if system.get_file_info(path).is_file:
            system.delete_file(path)


def delete_if_empty(url: str) -> None:
    """Arrow leaves a marker for the folder of each object that it deletes."""
    from pyarrow import fs

    system, path = connect(url)
    with reaching(url), suppress(FileNotFoundError):
        if not system.get_file_info(fs.FileSelector(path)):
            system.delete_dir(path)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """It is deleted at exit. Until then, the lock keeps systemd's cleaner away."""
    folder = tempfile.TemporaryDirectory(prefix="shardrec-")
    fcntl.flock(os.open(folder.name, os.O_RDONLY), fcntl.LOCK_SH)
    return folder


def scratch_for(url: str) -> Path:
    """A new local path that does not exist yet. It spells the address, since messages show it."""
    connect(url)
    names = [name for name in url.replace(":", "", 1).split("/") if name.strip(".")]
    return Path(tempfile.mkdtemp(dir=_scratch().name), *names)


def local_file(path: str | os.PathLike[str]) -> Path:
    """A local path as it is. For an address, a copy of the file."""
    if not is_remote(path):
        return Path(path)
    (file := scratch_for(str(path))).parent.mkdir(parents=True)
    download(str(path), file)
    return file


@contextmanager
def written(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A local path as it is. For an address, a file that is sent there once it is whole."""
    if not is_remote(path):
        yield Path(path)
        return
    (file := scratch_for(str(path))).parent.mkdir(parents=True)
    try:
        yield file
        upload(file, str(path))
    finally:
        file.unlink(missing_ok=True)
