from berth.errors import Invalid


def exec_() -> None:
    raise Invalid("this command is not built yet")
