# Example rules. Each `runbook` is a section of whosit's manual.
groups:
  - name: whosit
    rules:
      - alert: WhositDirectoryStale
        expr: (whosit_age_seconds and on (job, instance) whosit_build_info{role!="follower"}) > 600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has no read of the directory from the last {{ $value | humanizeDuration }}"
          runbook: docs/serve.md#whositdirectorystale

      - alert: WhositFollowerStale
        # A stale publisher makes every follower stale, and has its own alert.
        expr: >
          (whosit_age_seconds and on (job, instance) whosit_build_info{role="follower"}) > 600
          unless on () min(whosit_age_seconds and on (job, instance) whosit_build_info{role="publisher"}) > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} answers as the directory did {{ $value | humanizeDuration }} ago"
          runbook: docs/serve.md#whositfollowerstale

      - alert: WhositNoSnapshot
        expr: whosit_ready == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} knows no directory user"
          runbook: docs/serve.md#whositnosnapshot

      - alert: WhositChangesHeld
        expr: (whosit_held_changes and on (job, instance) whosit_build_info{role!="follower"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Changes that wait for approval on {{ $labels.instance }}: {{ $value }}"
          runbook: docs/serve.md#whositchangesheld

      - alert: WhositRolledBack
        expr: whosit_rolled_back == 1 unless on (job, instance) whosit_build_info{role="follower"}
        for: 4h
        labels:
          severity: warning
        annotations:
          summary: "A rollback keeps the directory's changes from {{ $labels.instance }}"
          runbook: docs/serve.md#whositrolledback

      - alert: WhositFailing
        expr: sum by (job, part) (whosit_failing) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Machines on which the part `{{ $labels.part }}` fails: {{ $value }}"
          runbook: docs/serve.md#whositfailing

      - alert: WhositDown
        # A process that is gone reports no age.
        expr: up == 0 and on (job, instance) last_over_time(whosit_build_info[1d])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "whosit on {{ $labels.instance }} does not answer"
          runbook: docs/serve.md#whositdown
