from berth.errors import Invalid


def rollout() -> None:
    raise Invalid("this command is not built yet")
