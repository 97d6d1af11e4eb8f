from berth.errors import Invalid


def cordon() -> None:
    raise Invalid("this command is not built yet")


def uncordon() -> None:
    raise Invalid("this command is not built yet")
