from berth.errors import Invalid


def set_() -> None:
    raise Invalid("this command is not built yet")
