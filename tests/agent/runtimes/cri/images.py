"""Images made from this machine's static busybox, and a registry that serves them."""

import base64
import functools
import hashlib
import http.server
import io
import json
import shutil
import subprocess
import tarfile
import threading
from pathlib import Path

from berth_agent.node import nodes

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def _tar(entries):
    """From (name, content, attributes)."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for name, content, attributes in entries:
            info = tarfile.TarInfo(name)
            info.size, info.mode = len(content), 0o755
            for attribute, value in attributes.items():
                setattr(info, attribute, value)
            archive.addfile(info, io.BytesIO(content))
    return output.getvalue()


@functools.cache
def _layer():
    busybox = shutil.which("busybox")
    applets = set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}
    folder, link = {"type": tarfile.DIRTYPE}, {"type": tarfile.SYMTYPE, "linkname": "busybox"}
    return _tar(
        [
            ("bin", b"", folder),
            ("etc", b"", folder),
            ("tmp", b"", folder | {"mode": 0o1777}),
            ("etc/passwd", b"root:x:0:0::/:/bin/sh\napp:x:1234:1234::/:/bin/sh\n", {}),
            ("etc/group", b"root:x:0:\napp:x:1234:\n", {}),
            ("bin/busybox", Path(busybox).read_bytes(), {}),
            *((f"bin/{applet}", b"", link) for applet in sorted(applets)),
        ]
    )


class Image:
    """Busybox, with these settings of an OCI image, such as `User` or `Entrypoint`."""

    def __init__(self, **settings):
        self.blobs = {}
        layer = self._add("application/vnd.oci.image.layer.v1.tar", _layer())
        config = {
            "architecture": nodes.architecture(),
            "os": "linux",
            "config": {"Env": ["PATH=/bin"], "Cmd": ["sh"], **settings},
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        }
        config = self._add("application/vnd.oci.image.config.v1+json", json.dumps(config).encode())
        manifest = {"schemaVersion": 2, "mediaType": _MANIFEST, "config": config, "layers": [layer]}
        self.manifest = self._add(_MANIFEST, json.dumps(manifest).encode())

    def _add(self, media_type, content):
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        self.blobs[digest] = content
        return {"mediaType": media_type, "digest": digest, "size": len(content)}

    def archive(self, name):
        """For `ctr images import`."""
        named = self.manifest | {"annotations": {"io.containerd.image.name": name}}
        return _tar(
            [
                ("oci-layout", b'{"imageLayoutVersion": "1.0.0"}', {}),
                ("index.json", json.dumps({"schemaVersion": 2, "manifests": [named]}).encode(), {}),
                *((f"blobs/{digest.replace(':', '/')}", blob, {}) for digest, blob in self.blobs.items()),
            ]
        )


class Registry(http.server.ThreadingHTTPServer):
    """Serves `images`, by "repository:tag", on loopback. Those under `private/` need the login."""

    LOGIN = "puller:open sesame"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.images = {}
        # While this is clear, requests wait.
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        self.server.answering.wait(60)
        repository, kind, reference = self.path.partition("?")[0].removeprefix("/v2/").rsplit("/", 2)
        if image := self.server.images.get(f"{repository}:{reference}"):
            reference = image.manifest["digest"]
        found = (each.blobs[reference] for each in self.server.images.values() if reference in each.blobs)
        content = next(found, b"")
        login = f"Basic {base64.b64encode(Registry.LOGIN.encode()).decode()}"
        if repository.startswith("private/") and self.headers["Authorization"] != login:
            content = b""
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
        else:
            self.send_response(200 if content else 404)
            self.send_header("Docker-Content-Digest", reference)
        self.send_header("Content-Type", _MANIFEST if kind == "manifests" else "application/octet-stream")
        self.send_header("Content-Length", len(content))
        self.end_headers()
        return content

    def log_message(self, *_):
        pass
