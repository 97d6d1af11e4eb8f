# Each pod goes to the node with the fewest free GPUs that it fits, which keeps whole nodes free.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
    pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: MostAllocated
            resources: [{name: nvidia.com/gpu, weight: 1}]
    plugins:
      score:
        disabled: [{name: NodeResourcesBalancedAllocation}]
