"""`berth set image`."""

from itertools import takewhile
from typing import Annotated, Literal

from typer import Argument

from berth import api
from berth.errors import Invalid, NotFound
from berth.machinery.kinds import WORKLOADS, Object
from berth_cli.parsing import options
from berth_cli.resources import session, targets


def set_(
    field: Annotated[Literal["image"], Argument(metavar="image", help="What to set. There is only this.")],
    words: Annotated[
        list[str] | None,
        Argument(metavar="TYPE/NAME CONTAINER=IMAGE...", help="Objects, then images. *=IMAGE sets them all."),
    ] = None,
    namespace: options.Namespace = "",
    everything: options.Everything = False,
    selector: options.Selector = "",
    files: options.Files = None,
    recursive: options.Recursive = False,
) -> None:
    """Change the images of a workload or pod."""
    resources, images = split(words or [])
    asked = targets.parse(
        resources, namespace, labels=selector, files=files, recursive=recursive, everything=everything
    )
    with session.start() as cluster:
        found = cluster.find_some(asked)
        cluster.edit(found, lambda obj: set_images(obj, images))


def split(words: list[str]) -> tuple[list[str], dict[str, str]]:
    """The words that name objects, and the image for each container."""
    resources, images = [*takewhile(lambda word: "=" not in word, words)], {}
    for word in words[len(resources) :]:
        container, _, image = word.partition("=")
        if not (container and image):
            raise Invalid(f'"{word}" is not CONTAINER=IMAGE, and objects come before images')
        images[container] = image
    if not images:
        raise Invalid(
            "at least one image update is required, as in `set image deployment/web app=nginx:1.27`"
        )
    return resources, images


def set_images(obj: Object, images: dict[str, str]) -> str:
    if not isinstance(obj, (api.Pod, *WORKLOADS)):
        raise Invalid("it has no containers: name a pod, or a workload that has pods")
    spec = obj.spec if isinstance(obj, api.Pod) else obj.spec.template.spec
    containers = {each.name: each for each in (*spec.init_containers, *spec.containers)}
    if unknown := [name for name in images if name not in (*containers, "*")]:
        raise NotFound(f'unable to find container named "{unknown[0]}": it has {", ".join(containers)}')
    changed = False
    for name, container in containers.items():
        image = images.get(name, images.get("*", container.image))
        changed |= image != container.image
        container.image = image
    return "image updated" if changed else "image unchanged"
