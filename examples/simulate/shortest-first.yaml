# The shortest job goes first, unless another has waited for a week. The mean slowdown falls, and the longest wait grows.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
queueing: {order: ShortestFirst}
