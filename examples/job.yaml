# Five numbered tasks, two at a time. Each pod prints its index and its square.
apiVersion: batch/v1
kind: Job
metadata:
  name: squares
spec:
  completionMode: Indexed
  completions: 5
  parallelism: 2
  backoffLimit: 2
  template:
    spec:
      runtimeClassName: process
      restartPolicy: Never
      containers:
        - name: main
          command: [sh, -c, 'n=$JOB_COMPLETION_INDEX; echo "$n squared is $((n * n))"']
