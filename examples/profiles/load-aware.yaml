# On a cluster from `berth up`: berth apply -f examples/profiles/load-aware.yaml
# The pods ask for little and use a fifth of a core. `berth why POD` shows their MeasuredLoad scores.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cruncher}
spec:
  replicas: 3
  selector: {matchLabels: {app: cruncher}}
  template:
    metadata:
      labels: {app: cruncher}
    spec:
      schedulerName: load-aware
      runtimeClassName: process
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: none
          command: [sh, -c, "while :; do timeout 0.1 sh -c 'while :; do :; done'; sleep 0.4; done"]
          resources: {requests: {cpu: 10m, memory: 16Mi}}
