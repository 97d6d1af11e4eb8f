"""The keys that Secrets are stored with."""

import base64
import json
import os

FORMAT = 1


def new_keys() -> str:
    """The text of a key file."""
    return json.dumps({"format": FORMAT, "keys": [base64.b64encode(os.urandom(32)).decode()]}) + "\n"
