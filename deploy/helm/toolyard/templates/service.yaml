{{- define "toolyard.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "toolyard.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "toolyard.selector" . | nindent 4 }}
  ports:
    - {name: grpc, appProtocol: grpc, port: {{ .part.grpc }}, targetPort: grpc}
    - {name: http, appProtocol: http, port: {{ .part.http }}, targetPort: http}
{{- end }}
{{- include "toolyard.each" (dict "root" . "template" "toolyard.service") }}
