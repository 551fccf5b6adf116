# Prometheus alert rules for steadypool. scripts/check-metrics tests them.
groups:
  - name: steadypool
    rules:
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

      # Futures finish even while every worker is stuck, so the rate alone does not tell.
      - alert: SteadypoolQueueStuck
        expr: |
          steadypool_queue_stuck > 0
          or steadypool_queue_depth > 0
          and sum without (outcome) (rate(steadypool_tasks_total{outcome=~"succeeded|errored|panicked"}[2m])) == 0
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

      - alert: SteadypoolTasksFailing
        expr: |
          sum without (outcome) (rate(steadypool_tasks_total{outcome=~"errored|panicked|timed_out"}[5m]))
          / sum without (outcome) (rate(steadypool_tasks_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} fails over 5% of its tasks.

      - alert: SteadypoolTaskPanicked
        expr: |
          sum without (outcome) (increase(steadypool_tasks_total{outcome="panicked"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} had a task panic.

      - alert: SteadypoolTasksLost
        expr: |
          sum without (outcome) (increase(steadypool_tasks_total{outcome=~"rejected|evicted|abandoned"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} rejected, evicted or abandoned tasks.

      - alert: SteadypoolJobFailing
        expr: steadypool_job_failures_in_a_row >= 3
        labels: { severity: warning }
        annotations:
          summary: Job {{ $labels.name }} in pool {{ $labels.pool }} keeps failing.

      - alert: SteadypoolJobOverdue
        expr: steadypool_jobs_overdue > 0
        labels: { severity: critical }
        annotations:
          summary: Pool {{ $labels.pool }} has a job that has gone too long without a success.

      - alert: SteadypoolJobStopped
        expr: steadypool_jobs_stopped > 0
        labels: { severity: critical }
        annotations:
          summary: Pool {{ $labels.pool }} has a job that stopped by itself.
