# Example rules for the Slurm gateway and account sync. docs/slurm.md#alerts is their runbook.
groups:
  - name: whosit-slurm
    rules:
      - alert: WhositGatewayUnavailable
        # Not 500, with which slurmrestd also answers a user's own mistakes.
        expr: >
          sum by (job) (rate(whosit_gateway_requests_total{status=~"50[234]"}[5m]))
          / sum by (job) (rate(whosit_gateway_requests_total[5m])) > 0.1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "The gateway cannot serve {{ $value | humanizePercentage }} of its requests"

      - alert: WhositGatewayStale
        expr: whosit_gateway_age_seconds > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} knows of no lock-out from the last {{ $value | humanizeDuration }}"

      - alert: WhositGatewayFailing
        expr: whosit_gateway_failing > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The part `{{ $labels.part }}` fails on {{ $labels.instance }}"

      - alert: WhositAccountsFailing
        expr: whosit_accounts_failing > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot keep Slurm's accounts in step"

      - alert: WhositAccountsHeld
        expr: whosit_accounts_held_removals > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Removals of associations that wait for approval: {{ $value }}"

      - alert: WhositSlurmServiceDown
        expr: >
          up == 0 and on (job, instance)
          (last_over_time(whosit_gateway_ready[1d]) or last_over_time(whosit_accounts_failing[1d]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "whosit on {{ $labels.instance }} does not answer"
