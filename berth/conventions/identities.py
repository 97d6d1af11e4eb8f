"""The users and groups that mean something to Berth itself. Most are named as in Kubernetes."""

# The elections of Berth's own services.
ELECTIONS = ("scheduler", "controller")
SCHEDULER = "system:kube-scheduler"
CONTROLLER = "system:kube-controller-manager"
# An agent is this user, followed by its node's name, in the group NODES.
NODE_PREFIX = "system:node:"
# The one agent of all simulated nodes, also in the group NODES.
FLEET = "berth:simulated-nodes"

# May do everything, whatever the roles say.
MASTERS = "system:masters"
AUTHENTICATED = "system:authenticated"
NODES = "system:nodes"
# Agents that may give their own node the label CONTROL_PLANE_LABEL.
CONTROL_PLANE = "berth:control-plane"
# The holders of tokens with which a node may join.
BOOTSTRAPPERS = "system:bootstrappers"

CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"
