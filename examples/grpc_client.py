"""Applies a pod and watches it get a node, with plain gRPC: what a client in any language does.

The messages are those that protoc makes of protos/berth/v1.
"""

import json
import os
import uuid
from pathlib import Path

import grpc

from berth import api

home = Path(os.environ.get("BERTH_HOME", "~/.berth")).expanduser()
settings = json.loads((home / "client.json").read_text())
tls = grpc.ssl_channel_credentials(
    *((home / settings[each]).read_bytes() for each in ("ca", "key", "certificate"))
)
# Every API server's certificate has this name.
options = [("grpc.default_authority", "apiserver.berth"), ("grpc.enable_http_proxy", 0)]

manifest = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "from-grpc"},
    "spec": {"containers": [{"name": "web", "image": "nginx"}]},
}

with grpc.secure_channel(settings["servers"][0], tls, options) as channel:
    apply = channel.unary_unary(
        "/berth.v1.Cluster/Apply", api.ApplyRequest.SerializeToString, api.WriteResponse.FromString
    )
    watch = channel.unary_stream(
        "/berth.v1.Cluster/Watch", api.WatchRequest.SerializeToString, api.WatchBatch.FromString
    )

    request = api.ApplyRequest(options={"request_id": uuid.uuid4().hex}, manifests=[json.dumps(manifest)])
    (result,) = apply(request, timeout=10).results
    if result.HasField("failure"):
        raise SystemExit(result.failure.message)

    ours = api.Selection(kind="pods", namespace="default", field_selector="metadata.name=from-grpc")
    batches = watch(api.WatchRequest(selections=[ours]), timeout=30)
    pods = (api.Pod.FromString(event.object.value) for batch in batches for event in batch.events)
    print("from-grpc is on", next(pod.spec.node_name for pod in pods if pod.spec.node_name))
