# Prometheus alert rules for steadypool. scripts/check-metrics tests them.
groups:
  - name: steadypool
    rules:
      # Each kind of failure that a pool has had in the last ten minutes. Unlike `increase`, this
      # sees one from before the first scrape. The second half is for a process whose clock is slow.
      - record: kind:steadypool_failed:within10m
        expr: |
          time() - max_over_time(steadypool_last_failure_timestamp_seconds[10m]) < bool 600 == 1
          or changes(steadypool_last_failure_timestamp_seconds[10m]) > bool 0 == 1

      - alert: SteadypoolRoutineFailure
        expr: kind:steadypool_failed:within10m{kind=~"Errored|TimedOut|Rejected|MissedTick"}
        labels: { severity: info }
        annotations:
          summary: Pool {{ $labels.pool }} had a failure of the kind {{ $labels.kind }}.

      - alert: SteadypoolTaskPanicked
        expr: kind:steadypool_failed:within10m{kind="Panicked"}
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} had a task panic.

      - alert: SteadypoolTasksLost
        expr: kind:steadypool_failed:within10m{kind=~"Evicted|Abandoned"}
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} evicted or abandoned tasks.

      # All the kinds that the three rules above leave, including those of later versions.
      - alert: SteadypoolFailure
        expr: |
          kind:steadypool_failed:within10m{kind!~"Errored|TimedOut|Rejected|MissedTick|Panicked|Evicted|Abandoned"}
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} reported {{ $labels.kind }}. The log has the report.

      # The rest are about trouble that lasts, or is on its way.
      - alert: SteadypoolDeadlock
        expr: steadypool_deadlocks > 0
        labels: { severity: critical }
        annotations:
          summary: Pool {{ $labels.pool }} has tasks that join each other and can never finish.

      - alert: SteadypoolTaskStalled
        expr: steadypool_stalled_tasks > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} has a stalled task. The log has its call site and stack.

      - alert: SteadypoolRuntimeBlocked
        expr: steadypool_blocked_runtime_threads > 0 or increase(steadypool_runtime_blocks_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} saw a poll block its async runtime. The log has its stack.

      - alert: SteadypoolFuturesNearlyFull
        expr: steadypool_futures / (steadypool_future_capacity > 0) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} has over 80% of the futures that it may have.

      # The pool's own verdict, since only it knows how long its tasks may take.
      - alert: SteadypoolQueueStuck
        expr: steadypool_queue_stuck > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Pool {{ $labels.pool }} has tasks queued that get no turn.

      - alert: SteadypoolQueueNearlyFull
        expr: steadypool_queue_depth / (steadypool_queue_capacity > 0) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} has filled over 80% of its queue.

      - alert: SteadypoolTasksWaitLong
        expr: |
          rate(steadypool_task_wait_seconds_sum[5m]) / rate(steadypool_task_wait_seconds_count[5m]) > 10
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} keeps tasks waiting for over 10 s on average.

      # One failure leaves the window before `for` is over, and a trickle of them never does.
      - alert: SteadypoolTasksFailing
        expr: |
          sum without (outcome) (rate(steadypool_tasks_total{outcome=~"errored|panicked|timed_out|rejected"}[15m]))
          / sum without (outcome) (rate(steadypool_tasks_total[15m])) > 0.05
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} fails over 5% of its tasks.

      # A job that seldom runs may never get to three in the life of one process.
      - alert: SteadypoolJobFailing
        expr: |
          steadypool_job_failures_in_a_row >= 3
          or steadypool_job_failures_in_a_row > 0
          and time() - steadypool_job_last_success_timestamp_seconds > 3600
        labels: { severity: warning }
        annotations:
          summary: Job {{ $labels.name }} in pool {{ $labels.pool }} keeps failing.

      - alert: SteadypoolJobOverdue
        expr: steadypool_jobs_overdue > 0
        labels: { severity: critical }
        annotations:
          summary: Pool {{ $labels.pool }} has a job that has gone too long without a success.

      - alert: SteadypoolJobStopped
        expr: |
          steadypool_jobs_stopped > 0
          or max without (kind) (kind:steadypool_failed:within10m{kind="JobStopped"})
        labels: { severity: critical }
        annotations:
          summary: Pool {{ $labels.pool }} has a job that stopped by itself.
