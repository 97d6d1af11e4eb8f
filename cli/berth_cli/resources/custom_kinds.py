"""Finds kinds by name. The cluster is asked for its custom ones only when a name is none of Berth's own."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import berth
from berth.errors import BerthError, Invalid
from berth.machinery import kinds
from berth.machinery.catalog import Catalog
from berth.machinery.kinds import Kind

if TYPE_CHECKING:
    from berth.manifests import Document


@cache
def catalog() -> Catalog:
    try:
        with berth.Client(timeout=10, retry_for=0.7) as client:
            return Catalog(client.definitions())
    except BerthError:
        # Fall back to the built-in kinds, so that a misspelt kind is reported as such.
        return Catalog()


def find(name: str) -> Kind:
    return kinds.known_as(name) or catalog().find(name)


def identify(document: Document, namespace: str, is_offline: bool = False) -> tuple[Kind, str, str]:
    try:
        return document.identify(namespace)
    except Invalid:
        if is_offline:
            raise
    return document.identify(namespace, catalog())
