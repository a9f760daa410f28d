{{- define "toolyard.networkpolicy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "toolyard.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "toolyard.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ .part.grpc }}}, {port: {{ .part.http }}}]
      from: {{ append .root.Values.networkPolicy.from (dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/instance" .root.Release.Name))) | toJson }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
{{- include "toolyard.each" (dict "root" . "template" "toolyard.networkpolicy") }}
{{- end }}
