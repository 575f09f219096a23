{{/* Short enough for the labels that a StatefulSet derives from its name. */}}
{{- define "stallwatch.name" -}}
{{- ternary .Release.Name (printf "%s-stallwatch" .Release.Name) (contains "stallwatch" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "stallwatch.domain" -}}
{{ include "stallwatch.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "stallwatch.scheme" -}}
{{ if .Values.tlsSecret }}https{{ else }}http{{ end }}
{{- end }}

{{- define "stallwatch.selector" -}}
app.kubernetes.io/name: stallwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "stallwatch.metadata" -}}
name: {{ include "stallwatch.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "stallwatch.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "stallwatch.settings" -}}
{{- range list "sources" "to" }}
{{- if not (and (kindIs "slice" (get $.Values .)) (get $.Values .)) }}
{{- fail (printf "%s must be a list of URLs" .) }}
{{- end -}}
{{ . }} = {{ toRawJson (get $.Values .) }}
{{ end -}}
state = "/state/stallwatch"
listen = "0.0.0.0:9479"
{{- if .Values.tlsSecret }}
tls = { cert_file = "/tls/tls.crt", key_file = "/tls/tls.key", ca_file = "/tls/ca.crt" }
{{- end }}
{{ .Values.settings }}
{{- end }}
