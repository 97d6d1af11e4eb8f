from berth.errors import Invalid


def agent() -> None:
    raise Invalid("this command is not built yet")
