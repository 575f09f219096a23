{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "stallwatch.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/name  # the rules look for job="stallwatch"
  selector:
    matchLabels:
      {{- include "stallwatch.selector" . | nindent 6 }}
  endpoints:
    - port: http
      scheme: {{ include "stallwatch.scheme" . }}
      {{- with .Values.tlsSecret }}
      tlsConfig:
        serverName: {{ include "stallwatch.name" $ }}-0.{{ include "stallwatch.domain" $ }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "stallwatch.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "alerts.yml" | nindent 2 }}
{{- end }}
