{{- define "toolyard.configmap" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "toolyard.metadata" . | nindent 2 }}
data:
  config.yaml: {{ toJson .part.values.config | quote }}
  {{- if eq .part.name "server" }}
  settings.json: {{ toJson .part.values.settings | quote }}
  mcp.json: {{ toJson (default (dict "mcpServers" dict) .part.values.mcpConfig) | quote }}
  {{- end }}
{{- end }}
{{- include "toolyard.each" (dict "root" . "template" "toolyard.configmap") }}
