# The default: each pod goes to the emptiest node, so a job that needs a whole node seldom finds one.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
