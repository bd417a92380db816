# Run with: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="keelson"}', values: 0x60}
    alert_rule_test:
      - {alertname: KeelsonDown, eval_time: 5m, exp_alerts: []}
      - alertname: KeelsonDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: keelson, severity: warning}
            exp_annotations: {summary: "Keelson is not running, so nothing is repaired or renewed."}
  - interval: 1m
    input_series:
      - {series: 'keelson_last_success_timestamp_seconds{job="keelson"}', values: 1x90}
      - {series: 'keelson_last_pass_outcome{job="keelson", outcome="failed"}', values: 1x90}
    alert_rule_test:
      - {alertname: KeelsonNotSucceeding, eval_time: 55m, exp_alerts: []}
      - alertname: KeelsonNotSucceeding
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: keelson, severity: warning}
            exp_annotations: {summary: "No pass has succeeded for an hour. See `keelson status`."}
  - interval: 1m
    input_series:
      - {series: 'keelson_pass_start_timestamp_seconds{job="keelson"}', values: 0x420 60x10}
    alert_rule_test:
      - {alertname: KeelsonPassStuck, eval_time: 6h59m, exp_alerts: []}
      - alertname: KeelsonPassStuck
        eval_time: 7h5m
        exp_alerts:
          - exp_labels: {job: keelson, severity: warning}
            exp_annotations: {summary: "One pass has run for six hours."}
  - interval: 1m
    input_series:
      - {series: 'keelson_repository_up{job="keelson"}', values: 1x20 0x20}
    alert_rule_test:
      - {alertname: KeelsonRepositoryDown, eval_time: 30m, exp_alerts: []}
      - alertname: KeelsonRepositoryDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: keelson, severity: warning}
            exp_annotations: {summary: "The repository cannot be read, so new commits are not applied."}
  - interval: 1m
    input_series:
      - {series: 'keelson_refused{job="keelson", guard="signature"}', values: 1x60}
    alert_rule_test:
      - {alertname: KeelsonRefused, eval_time: 20m, exp_alerts: []}
      - alertname: KeelsonRefused
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: keelson, severity: warning, guard: signature}
            exp_annotations: {summary: "The guard signature holds the change. See `keelson status`."}
  - interval: 1m
    input_series:
      - {series: 'keelson_host_failed{job="keelson", host="w-1"}', values: 1x30}
      - {series: 'keelson_host_failed{job="keelson", host="w-2"}', values: 0x30}
    alert_rule_test:
      - {alertname: KeelsonHostFailed, eval_time: 10m, exp_alerts: []}
      - alertname: KeelsonHostFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: keelson, severity: warning, host: w-1}
            exp_annotations: {summary: "w-1 has failed, is unhealthy or cannot be reached."}
  - interval: 1m
    input_series:
      - {series: 'keelson_certificate_expiry_timestamp_seconds{job="keelson", host="w-1"}', values: 1211400x60}
    alert_rule_test:
      - {alertname: KeelsonCertificateExpiring, eval_time: 25m, exp_alerts: []}
      - alertname: KeelsonCertificateExpiring
        eval_time: 50m
        exp_alerts:
          - exp_labels: {job: keelson, severity: critical, host: w-1}
            exp_annotations: {summary: "A certificate on w-1 expires within 14 days, and has not been renewed."}
  - interval: 1m
    input_series:
      - {series: 'keelson_ca_expiry_timestamp_seconds{job="keelson", ca="etcd"}', values: 7777800x60}
    alert_rule_test:
      - {alertname: KeelsonCAExpiring, eval_time: 25m, exp_alerts: []}
      - alertname: KeelsonCAExpiring
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: keelson, severity: warning, ca: etcd}
            exp_annotations: {summary: "The CA etcd expires within 90 days. Run `keelson certs rotate --ca`."}
  - interval: 1m
    input_series:
      - {series: 'keelson_snapshot_timestamp_seconds{job="keelson"}', values: 1x840}
      - {series: 'keelson_snapshots_scheduled{job="keelson"}', values: 1x840}
    alert_rule_test:
      - {alertname: KeelsonSnapshotOld, eval_time: 12h, exp_alerts: []}
      - alertname: KeelsonSnapshotOld
        eval_time: 13h10m
        exp_alerts:
          - exp_labels: {job: keelson, severity: critical}
            exp_annotations: {summary: "Scheduled etcd snapshots are not being taken."}
  - interval: 1m
    input_series:
      - {series: 'keelson_notifications_unsent{job="keelson"}', values: 2x60}
    alert_rule_test:
      - {alertname: KeelsonCannotNotify, eval_time: 20m, exp_alerts: []}
      - alertname: KeelsonCannotNotify
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: keelson, severity: warning}
            exp_annotations: {summary: "Notifications cannot be posted. Keelson's log says why."}
  - interval: 1m
    input_series:
      - {series: 'keelson_etcd_observed{job="keelson"}', values: 0x30}
    alert_rule_test:
      - {alertname: KeelsonEtcdNoQuorum, eval_time: 20m, exp_alerts: []}
      - alertname: KeelsonEtcdUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: keelson, severity: warning}
            exp_annotations: {summary: "Keelson cannot see etcd, which may be healthy. Check its network and SSH."}
  - interval: 1m
    input_series:
      - {series: 'keelson_etcd_has_quorum{job="keelson"}', values: 0x10 1x20}
      - {series: 'keelson_etcd_writable{job="keelson"}', values: 0x30}
    alert_rule_test:
      - {alertname: KeelsonEtcdNoWrites, eval_time: 8m, exp_alerts: []}
      - alertname: KeelsonEtcdNoQuorum
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: keelson, severity: critical}
            exp_annotations: {summary: "etcd has no quorum. Bring its members back."}
      - alertname: KeelsonEtcdNoWrites
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: keelson, severity: critical}
            exp_annotations: {summary: "etcd is out of space or corrupt, and takes no writes. See `keelson status`."}
  - interval: 1m
    input_series:
      - {series: 'keelson_etcd_db_size_bytes{job="keelson", host="cp-1"}', values: 81x30}
      - {series: 'keelson_etcd_db_size_bytes{job="keelson", host="cp-2"}', values: 79x30}
      - {series: 'keelson_etcd_quota_bytes{job="keelson", host="cp-1"}', values: 100x30}
      - {series: 'keelson_etcd_quota_bytes{job="keelson", host="cp-2"}', values: 100x30}
    alert_rule_test:
      - alertname: KeelsonEtcdNearQuota
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: keelson, severity: warning, host: cp-1}
            exp_annotations: {summary: "etcd's database on cp-1 takes over 80% of its quota."}
