# Scales the Deployment mail-workers by what its queue needs. See docs/grafana.md.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: mail-workers
spec:
  scaleTargetRef:
    name: mail-workers
  minReplicaCount: 1  # how long a job takes is learned only while some run
  maxReplicaCount: 20
  fallback:  # with no number, never scale down
    failureThreshold: 3
    replicas: 2
    behavior: currentReplicasIfHigher  # KEDA 2.17 or later
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: max(stallwatch_queue_workers_needed{queue="mail"})
        threshold: "5"  # the jobs that one pod runs at once
        ignoreNullValues: "false"  # or a missing number would count as none needed
