{{- define "toolyard.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "toolyard.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "toolyard.selector" . | nindent 6 }}
{{- end }}
{{- include "toolyard.each" (dict "root" . "template" "toolyard.budget") }}
