import json


def manifest(kind, name, api_version="v1", labels=None, **rest):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "labels": labels or {}},
        **rest,
    }


def pod_spec(**spec):
    return {"containers": [{"name": "main", "image": "nginx"}], **spec}


def pod(name, labels=None, **spec):
    return manifest("Pod", name, labels=labels, spec=pod_spec(**spec))


def deployment(name, replicas=2):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec()}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("Deployment", name, "apps/v1", spec=spec)


def stream(*manifests):
    """A YAML stream in which manifest number N, from 1, is on line 2N."""
    return "".join(f"---\n{json.dumps(each)}\n" for each in manifests)


def words(text):
    """Each line with its runs of spaces made one."""
    return [" ".join(line.split()) for line in text.splitlines()]
