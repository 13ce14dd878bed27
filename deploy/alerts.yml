# Prometheus alert rules, for a scrape job named `suggestry`. The ages suit a site that releases most days.
groups:
  - name: suggestry
    rules:
      - alert: SuggestryDown
        expr: up{job="suggestry"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the key that Prometheus has."

      - alert: SuggestryDatabaseDown
        expr: suggestry_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database, so it refuses posts."

      - alert: SuggestryNoRelease
        expr: suggestry_database_up == 1 unless ignoring (release) suggestry_release_age_seconds
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} serves no release. See `suggestry releases` and the service's log."

      - alert: SuggestryErrors
        expr: |
          sum by (instance) (rate(suggestry_request_seconds_count{route=~"/v1/.*", status=~"5.."}[5m]))
            / sum by (instance) (rate(suggestry_request_seconds_count{route=~"/v1/.*"}[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails over 1% of the API's requests."

      - alert: SuggestrySlow
        expr: |
          histogram_quantile(0.95, sum by (instance, le) (rate(suggestry_request_seconds_bucket{route=~"/v1/.*"}[5m])))
            > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over half a second for one request in twenty. It may need more workers."

      - alert: SuggestryEmptyLists
        expr: |
          sum(rate(suggestry_lists_total{list=~"recommendations|visit", outcome="empty"}[15m]))
            / sum(rate(suggestry_lists_total{list=~"recommendations|visit"}[15m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of readers' lists are empty. A rule or a filter may leave out everything."

      - alert: SuggestryWorkerBehind
        expr: suggestry_event_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is over a minute behind what has been posted."

      - alert: SuggestryBuildBehind
        expr: max(suggestry_build_lag_seconds) > 3 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The live release has not learnt from the last three days' posts. See `suggestry review`."

      - alert: SuggestryReleaseOld
        expr: max(suggestry_release_age_seconds) > 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nothing has been published for a week. A candidate may be blocked, or await approval."
