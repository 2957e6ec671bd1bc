"""What a server is told at its start. Each worker gets a copy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

NO_UPDATES = "none"


@dataclass(frozen=True)
class Settings:
    """`shardrec serve --help` says what each means."""

    model: str
    ranker: str | None = None
    candidates: int | None = None
    score: str | None = None
    host: str = "127.0.0.1"
    port: int = 8501
    workers: int = 1
    threads: int = 1
    model_name: str | None = None
    token: str | None = field(default=None, repr=False)
    updates: str | None = None
    kafka_settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    poll_seconds: float = 1.0
    max_body_bytes: int = 8 << 20
    max_rows: int = 10_000
    max_queue_rows: int = 50_000
