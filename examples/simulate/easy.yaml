# Textbook EASY backfilling: the oldest job has a reservation, and the rest fill in around it, oldest first.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
queueing: {fairShare: false, backfill: OldestFirst}
