"""librdkafka's settings, for any client: none runs code, and secrets may be in the environment."""

import os
import re
from collections.abc import Mapping
from typing import Any

from shardrec.config.redaction import KAFKA_NAME, is_kafka_secret
from shardrec.errors import InputError
from shardrec.logins import HIDDEN

_LOAD_CODE = ("plugin.library.paths", "ssl.engine.location", "ssl.providers", "kinit.cmd")
# librdkafka writes these into the `kinit` command, which it hands to a shell.
_IN_A_COMMAND = ("kerberos.keytab", "kerberos.principal")
_PLAIN_WORD = re.compile(r"[\w./][\w./@-]*")


def refusal(name: str, value: Any) -> str | None:
    """Why a setting may not be used. It never quotes the value, which may be a password."""
    if not KAFKA_NAME.fullmatch(name):  # C would read a name only up to a NUL.
        return 'Write one setting as "name=value".'
    if name.endswith(_LOAD_CODE):
        return f"{name} would run code. Remove it."
    if name.endswith(_IN_A_COMMAND) and not (value == HIDDEN or _PLAIN_WORD.fullmatch(value)):
        return f"{name} would run code in a shell. Use only letters, digits and . _ / @ - in it."
    return None


def usable(settings: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Checked, and with each `***` replaced by the value of its variable."""
    found = {}
    for name, value in settings.items():
        variable = f"SHARDREC_KAFKA_{name.upper().replace('.', '_')}"
        if value == HIDDEN and KAFKA_NAME.fullmatch(name):
            if variable not in os.environ:
                raise InputError(
                    f"{where}: {name} is {HIDDEN}, since a stored config holds no secret.\n"
                    f"  Set {variable} in the environment, or give your own config."
                )
            value = os.environ[variable]
        if cause := refusal(name, value):
            raise InputError(f"{where}: {cause}")
        found[name] = value
    return found


def hide_secrets(text: str, settings: Mapping[str, Any]) -> str:
    """librdkafka quotes a value that it cannot use, and a broker may quote a login."""
    secrets = [str(value) for name, value in settings.items() if value and is_kafka_secret(name)]
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text
