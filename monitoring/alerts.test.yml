# For `promtool test rules`. These are made-up series; tests/alerts feeds the rules real ones.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: steadypool_deadlocks{pool="mail"}
        values: 0 0 1
    alert_rule_test:
      - { alertname: SteadypoolDeadlock, eval_time: 1m, exp_alerts: [] }
      - alertname: SteadypoolDeadlock
        eval_time: 2m
        exp_alerts:
          - exp_labels: { pool: mail, severity: critical }
            exp_annotations:
              summary: Pool mail has tasks that join each other and can never finish.

  - interval: 1m
    input_series:
      - series: steadypool_stalled_tasks{pool="mail"}
        values: 1 1 0 1+0x10
    alert_rule_test:
      - { alertname: SteadypoolTaskStalled, eval_time: 7m, exp_alerts: [] }
      - alertname: SteadypoolTaskStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: { pool: mail, severity: warning }
            exp_annotations:
              summary: Pool mail has a stalled task. The log has its call site and stack.

  - interval: 1m
    input_series:
      - series: steadypool_queue_depth{pool="mail"}
        values: 80+0x9 81+0x10
      - series: steadypool_queue_capacity{pool="mail"}
        values: 100+0x20
    alert_rule_test:
      - { alertname: SteadypoolQueueNearlyFull, eval_time: 14m, exp_alerts: [] }
      - alertname: SteadypoolQueueNearlyFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: { pool: mail, severity: warning }
            exp_annotations:
              summary: Pool mail has filled over 80% of its queue.

  - interval: 1m
    input_series:
      - series: steadypool_task_wait_seconds_sum{pool="mail"}
        values: 0+10x15 350+200x20
      - series: steadypool_task_wait_seconds_count{pool="mail"}
        values: 0+10x36
    alert_rule_test:
      - { alertname: SteadypoolTasksWaitLong, eval_time: 15m, exp_alerts: [] }
      - alertname: SteadypoolTasksWaitLong
        eval_time: 30m
        exp_alerts:
          - exp_labels: { pool: mail, severity: warning }
            exp_annotations:
              summary: Pool mail keeps tasks waiting for over 10 s on average.

  - interval: 1m
    input_series:
      - series: steadypool_tasks_total{pool="mail", outcome="errored"}
        values: 0+1x15 35+20x25
      - series: steadypool_tasks_total{pool="mail", outcome="succeeded"}
        values: 0+100x41
    alert_rule_test:
      - { alertname: SteadypoolTasksFailing, eval_time: 15m, exp_alerts: [] }
      - alertname: SteadypoolTasksFailing
        eval_time: 36m
        exp_alerts:
          - exp_labels: { pool: mail, severity: warning }
            exp_annotations:
              summary: Pool mail fails over 5% of its tasks.

  - interval: 1m
    input_series:
      - series: steadypool_job_failures_in_a_row{pool="mail", name="sync"}
        values: 0+1x3
    alert_rule_test:
      - { alertname: SteadypoolJobFailing, eval_time: 2m, exp_alerts: [] }
      - alertname: SteadypoolJobFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: { pool: mail, name: sync, severity: warning }
            exp_annotations:
              summary: Job sync in pool mail keeps failing.

  - interval: 1m
    input_series:
      - series: steadypool_jobs_overdue{pool="mail"}
        values: 0 0 1
    alert_rule_test:
      - { alertname: SteadypoolJobOverdue, eval_time: 1m, exp_alerts: [] }
      - alertname: SteadypoolJobOverdue
        eval_time: 2m
        exp_alerts:
          - exp_labels: { pool: mail, severity: critical }
            exp_annotations:
              summary: Pool mail has a job that has gone too long without a success.

  - interval: 1m
    input_series:
      - series: steadypool_jobs_stopped{pool="mail"}
        values: 0 0 1
    alert_rule_test:
      - { alertname: SteadypoolJobStopped, eval_time: 1m, exp_alerts: [] }
      - alertname: SteadypoolJobStopped
        eval_time: 2m
        exp_alerts:
          - exp_labels: { pool: mail, severity: critical }
            exp_annotations:
              summary: Pool mail has a job that stopped by itself.

  # Futures go on finishing behind a stuck queue.
  - interval: 1m
    input_series:
      - series: steadypool_queue_depth{pool="mail"}
        values: 9+0x10
      - series: steadypool_queue_stuck{pool="mail"}
        values: 0 0 1+0x8
      - series: steadypool_tasks_total{pool="mail", outcome="succeeded"}
        values: 0+5x10
    alert_rule_test:
      - { alertname: SteadypoolQueueStuck, eval_time: 4m, exp_alerts: [] }
      - alertname: SteadypoolQueueStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: { pool: mail, severity: critical }
            exp_annotations:
              summary: Pool mail has tasks queued that get no turn.

  # One block falls between two scrapes, and a later one lasts.
  - interval: 1m
    input_series:
      - series: steadypool_runtime_blocks_total{pool="mail"}
        values: 0 0 1+0x17 2+0x20
      - series: steadypool_blocked_runtime_threads{pool="mail"}
        values: 0+0x19 1+0x20
    alert_rule_test:
      - { alertname: SteadypoolRuntimeBlocked, eval_time: 15m, exp_alerts: [] }
      - alertname: SteadypoolRuntimeBlocked
        eval_time: 3m
        exp_alerts: &blocked
          - exp_labels: { pool: mail, severity: warning }
            exp_annotations:
              summary: Pool mail saw a poll block its async runtime. The log has its stack.
      - { alertname: SteadypoolRuntimeBlocked, eval_time: 22m, exp_alerts: *blocked }
      - { alertname: SteadypoolRuntimeBlocked, eval_time: 38m, exp_alerts: *blocked }

  - interval: 1m
    input_series:
      - series: steadypool_futures{pool="mail"}
        values: 80+0x9 81+0x10
      - series: steadypool_future_capacity{pool="mail"}
        values: 100+0x20
    alert_rule_test:
      - { alertname: SteadypoolFuturesNearlyFull, eval_time: 14m, exp_alerts: [] }
      - alertname: SteadypoolFuturesNearlyFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: { pool: mail, severity: warning }
            exp_annotations:
              summary: Pool mail has over 80% of the futures that it may have.

  # The process dies after one scrape.
  - interval: 1m
    input_series:
      - series: steadypool_last_failure_timestamp_seconds{pool="mail", kind="Panicked"}
        values: _ _ 110 stale
    alert_rule_test:
      - { alertname: SteadypoolTaskPanicked, eval_time: 1m, exp_alerts: [] }
      - alertname: SteadypoolTaskPanicked
        eval_time: 9m
        exp_alerts:
          - exp_labels: { pool: mail, kind: Panicked, severity: warning }
            exp_annotations:
              summary: Pool mail had a task panic.
      - { alertname: SteadypoolTaskPanicked, eval_time: 13m, exp_alerts: [] }

  # A kind of a later version, from a process whose clock is half an hour slow.
  - interval: 1m
    input_series:
      - series: steadypool_last_failure_timestamp_seconds{pool="mail", kind="Novel"}
        values: 1+0x39 600+0x5
    alert_rule_test:
      - { alertname: SteadypoolFailure, eval_time: 39m, exp_alerts: [] }
      - alertname: SteadypoolFailure
        eval_time: 41m
        exp_alerts:
          - exp_labels: { pool: mail, kind: Novel, severity: warning }
            exp_annotations:
              summary: Pool mail reported Novel. The log has the report.
