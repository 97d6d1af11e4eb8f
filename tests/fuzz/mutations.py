"""Changes that keep JSON well formed, which random bytes seldom do."""

import json

ODD = (
    *(None, True, 0, -1, 1.5, 1e300, 2**31, 2**63, 10**400, [], {}, [None], [[]], [{}], {"": None}),
    *(
        "",
        "*",
        "-",
        "0",
        "-1",
        "1e99",
        "100%",
        "/",
        "/0",
        "a/b",
        "..",
        "\0",
        "\n",
        "\ud800",
        "\u0663",
        "9" * 5000,
    ),
    *(
        "0001-01-01T00:00:00+23:59",
        "9999-12-31T23:59:59-23:59",
        "delete",
        "replace",
        "merge",
        "::1",
        "http://[",
    ),
)
KEYS = ("$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/", "", "name", "\ud800")


def of_json(data, random):
    """None if it isn't JSON, with or without one byte before it."""
    for start in (0, 1):
        try:
            root = [json.loads(data[start:])]
        except (ValueError, RecursionError):
            continue
        places = [*_places(root)]
        holder, key = random.choice(places)
        other, other_key = random.choice(places)
        value = json.loads(json.dumps(random.choice([other[other_key], *random.sample(ODD, 3)])))
        if random.random() < 0.7:
            holder[key] = value
        elif isinstance(holder, list):
            holder.insert(key, value)
        elif random.random() < 0.5:
            del holder[key]
        else:
            added = random.choice([*KEYS, str(other_key)])
            holder[added + key if added.endswith("/") else added] = value
        return data[:start] + json.dumps(root[0]).encode()
    return None


def _places(root):
    holders = [root]
    while holders:
        holder = holders.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            if isinstance(holder[key], dict | list):
                holders.append(holder[key])
