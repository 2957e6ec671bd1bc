"""Hiding the logins and tokens that an address may hold."""

import re

HIDDEN = "***"
"""What stands for a secret in all that is stored or shown."""
# A password may hold a slash. A port and then a path with an @ in it are no login.
_LOGIN = re.compile(r"(?<=://)(?:[^/:,\s]*+:(?!\d+/)\S{0,512}?|[^/,\s]{1,512})@(?![^/,\s]{0,512}@)")
_TOKEN = re.compile(
    r"([?&;][\w.-]{0,40}(?:token|key|secret|sig|passw|pwd|credential|auth)[\w.-]{0,40}=)"
    r"[^&;,\s\"']+?(?=:?(?:[&;,\s\"']|$))",
    re.IGNORECASE,
)


def hide_logins(text: str) -> str:
    """Without the login, or the tokens in the query, of any address in the text."""
    if "://" not in text:
        return text
    return _TOKEN.sub(rf"\1{HIDDEN}", _LOGIN.sub(f"{HIDDEN}@", text))
