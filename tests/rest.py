"""A bare client of the gateway, which shows a test exactly what is on the wire."""

import contextlib
import http.client
import json
import ssl
from typing import NamedTuple

MERGE = "application/merge-patch+json"


class Answer(NamedTuple):
    code: int
    body: object
    headers: object


class Rest:
    def __init__(self, connection, server=0):
        self.address, self._token = connection.gateways[server], connection.token
        self._context = ssl.create_default_context(cafile=connection.ca)
        if connection.certificate:
            self._context.load_cert_chain(connection.certificate, connection.key)

    @contextlib.contextmanager
    def opened(self, method, path, body=None, media_type="application/json", **headers):
        """The response, with its body unread."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
        headers |= {} if body is None else {"Content-Type": media_type}
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        with contextlib.closing(
            http.client.HTTPSConnection(self.address, timeout=30, context=self._context)
        ) as link:
            link.request(method, path, data, headers)
            yield link.getresponse()

    def __call__(self, *request, **headers):
        with self.opened(*request, **headers) as response:
            data, is_json = response.read(), response.headers["Content-Type"] == "application/json"
            return Answer(response.status, json.loads(data) if is_json else data, response.headers)

    @contextlib.contextmanager
    def watch(self, path, **headers):
        """Its events."""
        with self.opened("GET", path, **headers) as response:
            assert response.status == 200, response.read()
            yield map(json.loads, response)
