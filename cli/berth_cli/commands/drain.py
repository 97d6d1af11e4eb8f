from berth.errors import Invalid


def drain() -> None:
    raise Invalid("this command is not built yet")
