groups:
  - name: sparsewire
    rules:
      - record: instance_kernel:sparsewire_flops:rate5m
        expr: |
          2 * rate(sparsewire_products_total[5m]) / rate(sparsewire_compute_seconds_total[5m])

      # Speedups are sampled, so they need a longer window than the rest. A benchmark also
      # forces kernels that are unsuited to the matrix.
      - record: instance_kernel:sparsewire_speedup_ratio:median1h
        expr: |
          histogram_quantile(0.5, sum by (le, instance, emulated, operation, policy, type) (
            rate(sparsewire_speedup_ratio_bucket{backend="rvv", selection!="forced"}[1h])))

      - record: instance_method:sparsewire_call_duration_seconds:p99_5m
        expr: |
          histogram_quantile(0.99, sum by (le, instance, method) (
            rate(sparsewire_call_duration_seconds_bucket[5m])))

      # Internal errors only: invalid requests and cancellations do not count.
      - record: instance:sparsewire_faults:ratio_rate5m
        expr: |
          sum by (instance) (rate(sparsewire_calls_total{status=~"INTERNAL|UNKNOWN|DATA_LOSS"}[5m]))
          / sum by (instance) (rate(sparsewire_calls_total[5m]))

      - record: instance:sparsewire_refusals:ratio_rate5m
        expr: |
          sum by (instance) (rate(sparsewire_calls_total{status=~"UNAVAILABLE|RESOURCE_EXHAUSTED"}[5m]))
          / sum by (instance) (rate(sparsewire_calls_total[5m]))

      # A target is a server if it has exported sparsewire_server_info in the last week.
      - alert: SparsewireDown
        expr: up == 0 and on (job, instance) last_over_time(sparsewire_server_info[1w])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not respond to Prometheus."

      # Excludes emulators, and policies with too few samples.
      - alert: SparsewireVectorSlowerThanScalar
        expr: |
          instance_kernel:sparsewire_speedup_ratio:median1h{emulated="false"} < 0.97
          and on (instance, operation, policy, type) sum by (instance, operation, policy, type) (
            increase(sparsewire_speedup_ratio_count{backend="rvv", selection!="forced"}[1h])) >= 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The RVV policy {{ $labels.policy }} is slower than scalar code for {{ $labels.type }}
            {{ $labels.operation }} on {{ $labels.instance }}.
            Run `sparsewire tune --server` on it.

      - alert: SparsewireFaults
        expr: instance:sparsewire_faults:ratio_rate5m > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of calls fail inside {{ $labels.instance }}. Its log names the cause."

      - alert: SparsewireRefusingCalls
        expr: instance:sparsewire_refusals:ratio_rate5m > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejects over 10% of calls, as busy or too large."

      - alert: SparsewireSaturated
        expr: |
          avg_over_time(sparsewire_queued_calls[5m]) > 0.5 * sparsewire_queued_calls_limit
          or avg_over_time(sparsewire_open_calls[5m]) > 0.9 * sparsewire_open_calls_limit
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls are queueing on {{ $labels.instance }}. Add a board, or memory."

      - alert: SparsewireMemoryFull
        expr: avg_over_time(sparsewire_memory_reserved_bytes[5m]) > 0.9 * sparsewire_memory_limit_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 90% of the memory budget of {{ $labels.instance }} is reserved."
