"""Where a URL holds a password, and how settings name one without holding it."""

import re

VARIABLE = re.compile(r"\$\{(\w+)\}")

_AFTER_THE_USER = re.compile(r"(://[^:/]*:)([^@]+)(?=@)")
# ODBC's options lie within one option of the URL, where `=` and `;` are escaped.
_IN_AN_OPTION = re.compile(
    r"((?:password|passwd|pwd|passphrase|secret|token)(?:=|%3D))((?:(?!%3B)[^&;])+)", re.IGNORECASE
)


def find_passwords(url: str) -> list[str]:
    """The passwords and tokens in a URL, as it spells them."""
    return [match[2] for place in (_AFTER_THE_USER, _IN_AN_OPTION) for match in place.finditer(url)]


def without_passwords(text: str) -> str:
    """The text with stars for the passwords of any URL in it."""
    # A password that was not escaped may hold an @, so all is hidden up to the last one.
    text = re.sub(r"(://[^:/]*:).+(?=@)", r"\1***", text)
    return _IN_AN_OPTION.sub(r"\1***", text)
