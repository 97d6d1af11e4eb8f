"""How a program in a pod finds the API, and proves who it is."""

from berth import api

# The Service, in the namespace `default`, that leads to the API servers' gateways.
API_SERVICE = "kubernetes"
# The `managed-by` label of its EndpointSlices.
API_SERVERS = "apiserver.berth.dev"
# In every namespace, a ConfigMap with the cluster's CA under the key `ca.crt`.
ROOT_CA = "kube-root-ca.crt"
# Where every container has `token`, `ca.crt` and `namespace`.
FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
LEAST_SECONDS, USUAL_SECONDS = 600, 3600


def mounts_token(spec: api.PodSpec) -> bool:
    return spec.automount_service_account_token or not spec.HasField("automount_service_account_token")
