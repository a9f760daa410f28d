{{- define "toolyard.claim" -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "toolyard.metadata" . | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ .mode }}]
  {{- with .root.Values.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources: {requests: {storage: {{ .size }}}}
{{- end }}

{{- define "toolyard.volumes" -}}
{{- if not .root.Values.storeSecret }}
{{ include "toolyard.claim" (dict "root" .root "part" .part "suffix" "-data" "mode" "ReadWriteOnce" "size" .part.values.dataSize) }}
{{- end }}
{{- if and (eq .part.name "server") (not .part.values.workspace.existingClaim) }}
{{- $mode := ternary "ReadWriteMany" "ReadWriteOnce" (gt (int .part.values.replicas) 1) }}
---
{{ include "toolyard.claim" (dict "root" .root "part" .part "suffix" "-workspace" "mode" $mode "size" .part.values.workspace.size) }}
{{- end }}
{{- end }}
{{- include "toolyard.each" (dict "root" . "template" "toolyard.volumes") }}
