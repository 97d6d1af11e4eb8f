import contextlib
import itertools

import pytest

from berth import Client
from tests.apiserver.access import people


@pytest.fixture(scope="module")
def login(plane):
    """Makes a client for a user, with ClusterRoles in one namespace or across the cluster."""
    numbers = itertools.count()
    with contextlib.ExitStack() as clients, Client(plane.connection) as admin:

        def login(name=None, *roles, namespace="", **options):
            name = name or f"user-{next(numbers)}"
            for role in roles:
                people.grant(admin, name, role, namespace)
            connection = people.connection(plane, admin, name, **options)
            return clients.enter_context(Client(connection, retry_for=0))

        yield login
