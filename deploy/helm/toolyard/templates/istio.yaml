{{- define "toolyard.istio" -}}
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata:
  {{- include "toolyard.metadata" . | nindent 2 }}
spec:
  host: {{ include "toolyard.name" . }}
  {{- if eq .part.name "server" }}
  trafficPolicy:
    portLevelSettings:
      - port: {number: {{ .part.grpc }}}
        loadBalancer: {consistentHash: {httpHeaderName: toolyard-session}}
      # An MCP session lives on the replica that began it.
      - port: {number: {{ .part.http }}}
        loadBalancer: {consistentHash: {httpHeaderName: authorization}}
  {{- end }}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  {{- include "toolyard.metadata" . | nindent 2 }}
spec:
  hosts: [{{ include "toolyard.name" . }}]
  http:
    # A call that names its session is protected by its ids, so the mesh may repeat it.
    - match: [{port: {{ .part.grpc }}, headers: {toolyard-session: {regex: ".+"}}}]
      route: [{destination: {host: {{ include "toolyard.name" . }}, port: {number: {{ .part.grpc }}}}}]
      retries: {attempts: 2, retryOn: "connect-failure,refused-stream,unavailable"}
    {{- range list .part.grpc .part.http }}
    - match: [{port: {{ . }}}]
      route: [{destination: {host: {{ include "toolyard.name" $ }}, port: {number: {{ . }}}}}]
      retries: {attempts: 2, retryOn: "connect-failure,refused-stream"}
    {{- end }}
{{- end }}
{{- if .Values.istio.enabled }}
{{- include "toolyard.each" (dict "root" . "template" "toolyard.istio") }}
{{- end }}
