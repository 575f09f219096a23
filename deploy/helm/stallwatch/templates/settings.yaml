apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "stallwatch.metadata" . | nindent 2 }}
data:
  stallwatch.toml: |
    {{- include "stallwatch.settings" . | nindent 4 }}
{{- if and .Values.existingSecret .Values.secrets }}
{{- fail "set secrets or existingSecret, not both" }}
{{- else if not .Values.existingSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "stallwatch.metadata" . | nindent 2 }}
data:
  {{- /* An upgrade keeps the token, or the new copy could not talk to the old. */}}
  {{- $installed := lookup "v1" "Secret" .Release.Namespace (include "stallwatch.name" .) }}
  {{- $token := dig "data" "STALLWATCH_TOKEN" "" $installed | b64dec | default (randAlphaNum 48) }}
  {{- range $name, $value := merge (dict) .Values.secrets (dict "STALLWATCH_TOKEN" $token) }}
  {{- if not (kindIs "string" $value) }}
  {{- fail (printf "secrets.%s must be text: put it in quotes" $name) }}
  {{- end }}
  {{ $name | quote }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
