{{- define "toolyard.name" -}}
{{ .root.Release.Name | trunc 44 | trimSuffix "-" }}-{{ .part.name }}
{{- end }}

{{- define "toolyard.selector" -}}
app.kubernetes.io/name: toolyard
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .part.name }}
{{- end }}

{{- define "toolyard.metadata" -}}
name: {{ include "toolyard.name" . }}{{ .suffix }}
labels:
  {{- include "toolyard.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* Renders the named template once for the server, and once for the gateway if it is enabled. */}}
{{- define "toolyard.each" -}}
{{- $parts := list (dict "name" "server" "binary" "toolyard" "grpc" 50051 "http" 8051 "values" .root.Values.server) }}
{{- if .root.Values.gateway.enabled }}
{{- $parts = append $parts (dict "name" "gateway" "binary" "toolyard-gateway" "grpc" 50052 "http" 8052 "values" .root.Values.gateway) }}
{{- end }}
{{- range $parts }}
---
{{ include $.template (dict "root" $.root "part" . "suffix" "") }}
{{- end }}
{{- end }}
