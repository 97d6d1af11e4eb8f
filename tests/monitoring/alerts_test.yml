# For `promtool test rules`.
rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy cluster, with one takeover and a short wait for room, raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="berth-apiserver", instance="a"}', values: 1x30}
      - {series: 'berth_ready{job="berth-apiserver", instance="a"}', values: 1x30}
      - {series: 'leader_election_master_status{job="berth-scheduler", instance="a"}', values: 1x10 0x19}
      - {series: 'leader_election_master_status{job="berth-scheduler", instance="b"}', values: 0x10 1x19}
      - {series: 'leader_election_master_status{job="berth-controller", instance="a"}', values: 1x30}
      - {series: 'berth_leader_changes_total{name="scheduler"}', values: 1x10 2x19}
      - {series: 'scheduler_pending_pods{job="berth-scheduler", queue="unschedulable"}', values: 3x5 0x24}
      - {series: 'berth_apiserver_requests_total{instance="a", code="OK"}', values: 0+600x30}
      - {series: 'berth_apiserver_requests_total{instance="a", code="Unavailable"}', values: 0+1x30}
      - {series: 'berth_certificate_expiration_timestamp_seconds{certificate="ca"}', values: 9000000x30}
      - {series: 'berth_backup_timestamp_seconds{instance="a"}', values: 0x30}
      - {series: 'berth_backup_interval_seconds{instance="a"}', values: 3600x30}
      - {series: 'berth_backup_timestamp_seconds{instance="takes-none"}', values: 0x30}
      - {series: 'berth_backup_interval_seconds{instance="takes-none"}', values: 0x30}
      - {series: 'berth_etcd_members{state="learner"}', values: 1x3 0x26}
      - {series: 'berth_key_rotation_in_progress', values: 1x8 0x21}
      - {series: 'berth_nodes{ready="true"}', values: 3x30}
      - {series: 'berth_nodes{ready="unknown"}', values: 0x30}
      - {series: 'berth_node_requested{resource="cpu"}', values: 4x30}
      - {series: 'berth_node_allocatable{resource="cpu"}', values: 8x30}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: a cluster with every trouble raises every alert
    interval: 1m
    input_series:
      - {series: 'up{job="berth-agent", instance="n"}', values: 0x40}
      - {series: 'berth_ready{job="berth-apiserver", instance="a"}', values: 0x40}
      - {series: 'leader_election_master_status{job="berth-scheduler", instance="a"}', values: 0x40}
      - {series: 'berth_leader_changes_total{name="scheduler"}', values: 0+1x40}
      - {series: 'berth_certificate_expiration_timestamp_seconds{certificate="ca"}', values: 86400x40}
      - {series: 'berth_apiserver_requests_total{instance="a", code="Unavailable"}', values: 0+60x40}
      - {series: 'berth_apiserver_requests_total{instance="a", code="Overloaded"}', values: 0+120x40}
      - {series: 'berth_apiserver_etcd_full{instance="a"}', values: 1x40}
      - {series: 'berth_apiserver_etcd_bytes{instance="a", measure="used"}', values: 81x40}
      - {series: 'berth_apiserver_etcd_bytes{instance="a", measure="quota"}', values: 100x40}
      - {series: 'etcd_request_duration_seconds_bucket{job="berth-apiserver", le="2.048"}', values: 0x40}
      - {series: 'etcd_request_duration_seconds_bucket{job="berth-apiserver", le="+Inf"}', values: 0+9x40}
      - {series: 'berth_apiserver_watch_lag_seconds_bucket{le="4.096"}', values: 0x40}
      - {series: 'berth_apiserver_watch_lag_seconds_bucket{le="+Inf"}', values: 0+9x40}
      - {series: 'scheduler_pending_pods{job="berth-scheduler", queue="unschedulable"}', values: 3x40}
      - {series: 'scheduler_schedule_attempts_total{job="berth-scheduler", result="error"}', values: 0+1x40}
      - series: 'scheduler_scheduling_attempt_duration_seconds_bucket{job="berth-scheduler", le="8.192"}'
        values: 0x40
      - series: 'scheduler_scheduling_attempt_duration_seconds_bucket{job="berth-scheduler", le="+Inf"}'
        values: 0+9x40
      - {series: 'berth_apiserver_etcd_bytes{instance="a", measure="file"}', values: 900000000x40}
      - {series: 'berth_backup_timestamp_seconds{instance="a"}', values: 0x40}
      - {series: 'berth_backup_interval_seconds{instance="a"}', values: 60x40}
      - {series: 'berth_etcd_members{state="down"}', values: 1x40}
      - {series: 'berth_key_rotation_in_progress', values: 1x40}
      - {series: 'berth_nodes{ready="unknown"}', values: 1x40}
      - {series: 'berth_node_requested{resource="cpu"}', values: 8x40}
      - {series: 'berth_node_allocatable{resource="cpu"}', values: 8x40}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 40m
        exp_samples: [{labels: "{}", value: 22}]
