# Strictly first in, first out: no job starts before an older one.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
queueing: {fairShare: false, backfill: Never}
