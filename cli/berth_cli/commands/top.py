from berth.errors import Invalid


def top() -> None:
    raise Invalid("this command is not built yet")
