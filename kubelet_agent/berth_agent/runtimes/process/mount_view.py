"""Makes the mount namespace of a process container. Only the standard library may be imported.

bubblewrap builds it around a shell that does nothing, and is gone before the container starts. The shim keeps
the namespace open, and the container and its probes join it. So no process stands between them and a signal.
"""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence

# A source, a target, and whether it is read-only.
Bind = tuple[str, str, bool]


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def build(bubblewrap: str, hidden: Sequence[str], wanted: Sequence[Bind]) -> list[int]:
    """Descriptors of the namespaces to join, in order. Raises RuntimeError or OSError."""
    with contextlib.ExitStack() as stack:
        binds, sources = _placed(wanted), []
        for source, target, _ in binds:
            try:
                sources.append(os.open(source, os.O_PATH))
            except OSError as error:
                raise RuntimeError(f"cannot mount {target}: {error.strerror}") from error
            stack.callback(os.close, sources[-1])
            if os.readlink(f"/proc/self/fd/{sources[-1]}") != source:
                raise RuntimeError(f"cannot mount {target}: a symbolic link has taken its source's place")
        try:
            holder = stack.enter_context(_held([bubblewrap, *_arguments(hidden, binds)]))
        except RuntimeError as error:
            message = str(error)
            # A subPathExpr may have put a Secret into the path.
            for source, target, _ in reversed(binds):
                message = message.replace(source, f"<the volume for {target}>")
            raise RuntimeError(f"cannot set up the mounts: {message}") from error
        # bubblewrap mounted by path, and another container may have swapped in a symbolic link meanwhile.
        for opened, (_, target, _) in zip(sources, binds, strict=True):
            if not os.path.samestat(os.fstat(opened), os.stat(f"/proc/{holder}/root{target}")):
                raise RuntimeError(f"cannot mount {target}: its source changed meanwhile")
        paths = {f"/proc/{holder}/ns/{kind}": f"/proc/self/ns/{kind}" for kind in ("user", "mnt")}
        return [os.open(its, os.O_RDONLY) for its, ours in paths.items() if not os.path.samefile(its, ours)]


@contextlib.contextmanager
def _held(command: list[str]) -> Iterator[int]:
    """The id of a process in the finished namespace. It lasts until its input closes."""
    (stdin, our_stdin), (answers, sink) = os.pipe(), os.pipe()
    streams = [(os.POSIX_SPAWN_DUP2, *pair) for pair in ((stdin, 0), (sink, 1), (sink, 2))]
    holder = ["--chdir", "/", "/bin/sh", "-c", "echo $$; read -r line"]
    child = os.posix_spawn(command[0], command + holder, {}, file_actions=streams)
    os.close(stdin)
    os.close(sink)
    try:
        with open(answers, errors="replace") as pipe:
            said = []
            for line in map(str.strip, pipe):
                if line.isdecimal():
                    yield int(line)
                    return
                said.append(line)
        raise RuntimeError(" ".join(said))
    finally:
        os.close(our_stdin)
        os.waitpid(child, 0)


def _placed(wanted: Iterable[Bind]) -> list[Bind]:
    """Sort mounts parents first, and resolve the links in each target as the container would."""
    binds: list[Bind] = []
    for source, target, read_only in sorted(wanted, key=lambda bind: os.path.realpath(bind[1]).count("/")):
        place = "/"
        for name in target.strip("/").split("/"):
            place = os.path.join(place, name)
            outer = next((each for each in reversed(binds) if is_within(place, each[1])), None)
            if outer is None:
                place = os.path.realpath(place)
                continue
            # bubblewrap makes the mount point, with the agent's rights, wherever a link leads.
            real = os.path.realpath(os.path.join(outer[0], os.path.relpath(place, outer[1])))
            if not is_within(real, outer[0]):
                raise RuntimeError(f"cannot mount {target}: a symbolic link leads out of {outer[1]}")
            place = os.path.normpath(os.path.join(outer[1], os.path.relpath(real, outer[0])))
        if place == "/":
            raise RuntimeError("cannot mount a volume at /")
        binds = [*(each for each in binds if each[1] != place), (source, place, read_only)]
    return sorted(binds, key=lambda bind: bind[1].count("/"))


def _arguments(hidden: Iterable[str], binds: Sequence[Bind]) -> list[str]:
    targets = [target for _, target, _ in binds]
    masks: list[str] = []
    for path in sorted(map(os.path.realpath, hidden)):
        if path != "/" and os.path.exists(path) and not any(is_within(path, up) for up in masks + targets):
            masks.append(path)
    steps = {"/": ["--dev-bind", "/", "/"]}
    for target in targets:
        if not any(is_within(target, up) for up in masks + targets if up != target):
            steps |= _make_room(target)
    last = []
    for path in masks:
        steps[path] = ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
        last += ["--remount-ro", path]
    for source, target, read_only in binds:
        # A mount point may have to be made in it first.
        is_outer = any(is_within(other, target) for other in targets if other != target)
        steps[target] = ["--ro-bind" if read_only and not is_outer else "--dev-bind", source, target]
        last += ["--remount-ro", target] if read_only and is_outer else []
    return [word for path in sorted(steps) for word in steps[path]] + last


def _make_room(target: str) -> dict[str, list[str]]:
    """bubblewrap arguments that allow a mount point at a path that the node lacks.

    The nearest existing parent is replaced by a tmpfs with the same entries, so the node is not changed.
    """
    folder = target
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    mode = os.stat(folder).st_mode
    # In /tmp anyone may make a folder, and what the container adds there must reach the node.
    if folder == target or not stat.S_ISDIR(mode) or (mode & stat.S_ISVTX and mode & stat.S_IWOTH):
        return {}
    step = ["--perms", f"{stat.S_IMODE(mode):04o}", "--tmpfs", folder]
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                step += ["--symlink", os.readlink(entry), entry.path]
            else:
                step += ["--dev-bind-try", entry.path, entry.path]
    return {folder: step}
