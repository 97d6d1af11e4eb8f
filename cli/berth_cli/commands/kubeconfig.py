from collections.abc import Callable

ALL: tuple[Callable[..., None], ...] = ()
