# Stays Pending until a node has the label: berth label node node-2 disktype=ssd
apiVersion: v1
kind: Pod
metadata:
  name: needs-ssd
spec:
  runtimeClassName: process
  nodeSelector:
    disktype: ssd
  containers:
    - name: app
      command: [sleep, "86400"]
