"""Creates a pod through the library, follows it until it has run, and prints its output."""

from berth import Client

manifest = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "answer"},
    "spec": {
        "runtimeClassName": "process",
        "restartPolicy": "Never",
        "containers": [{"name": "app", "command": ["expr", "6", "*", "7"]}],
    },
}

with Client() as client:
    client.apply([manifest])
    for event in client.watch("pods", "default", field_selector="metadata.name=answer", timeout=30):
        pod = event.object
        print(event.type, pod.status.phase, pod.spec.node_name)
        if pod.status.phase in ("Succeeded", "Failed"):
            break
    print(b"".join(client.logs("answer")).decode(), end="")
    client.delete("pod", "answer")
