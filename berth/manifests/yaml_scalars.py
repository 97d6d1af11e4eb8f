"""What a YAML scalar means to kubectl, whose YAML 1.1 differs from PyYAML's.

`y` and `n` are booleans and `1e3` is a number, while dates, `12:30` and `=` are strings.
"""

import base64
import math
import re
from typing import Any

TAG = "tag:yaml.org,2002:"
# It leaves the tag out, which may be an unquoted password.
UNKNOWN_TAG = 'unsupported YAML tag: quote a value that starts with "!"'

_WORDS: dict[str, Any] = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(
    r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})"
)
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]++|[0-9]++(?:\.[0-9]*+)?)(?:[eE][-+]?[0-9]++)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_TYPES = {
    f"{TAG}bool": (bool,),
    f"{TAG}int": (int,),
    f"{TAG}float": (int, float),
    f"{TAG}null": (type(None),),
}


def plain(text: str) -> Any:
    """The value of a scalar that has neither quotes nor a tag. Raises ValueError."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if integer["octal"] else 0)
        if -(2**63) <= number < 2**64:
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is a number that JSON cannot hold: quote it if it is text")
    return text


def tagged(tag: str, text: str) -> Any:
    """The value of a scalar with an explicit tag. Raises ValueError."""
    if tag in ("!", f"{TAG}str", f"{TAG}timestamp"):
        return text
    if tag == f"{TAG}binary":
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode()
        except ValueError:
            raise ValueError("a !!binary value must be UTF-8 text in base64") from None
    if tag not in _TYPES:
        raise ValueError(UNKNOWN_TAG)
    if type(value := plain(text)) not in _TYPES[tag]:
        raise ValueError(f"the value does not fit its tag {tag.replace(TAG, '!!')}")
    return value
