{{- define "gputally.labels" -}}
app.kubernetes.io/name: gputally
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gputally.container" -}}
image: {{ required "set image to one that you built from the Containerfile" .Values.image | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}
