from berth.errors import Invalid


def taint() -> None:
    raise Invalid("this command is not built yet")
