{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-agent
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels: &labels
      {{- include "gputally.labels" . | nindent 6 }}
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels: *labels
    spec:
      # It never calls the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # To see whose each process is.
      hostPID: true
      # The kubelet's socket is root's. It has no capabilities.
      securityContext: {runAsUser: 0}
      {{- with $agent.runtimeClassName }}
      runtimeClassName: {{ . | quote }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson $agent.nodeSelector }}
      tolerations: {{ toJson $agent.tolerations }}
      containers:
        - name: agent
          {{- include "gputally.container" . | nindent 10 }}
          args:
            - agent
            - --server=http://{{ .Release.Name }}.{{ .Release.Namespace }}.svc:9477
            - --node=$(NODE)
            - --spool=/var/spool/gputally
            - --listen=none
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: GPUTALLY_WRITE_TOKEN
              valueFrom: {secretKeyRef: {name: {{ .Values.tokenSecret | quote }}, key: write}}
            # It sees every card, and holds none.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          resources: {{ toJson $agent.resources }}
          volumeMounts:
            - {name: spool, mountPath: /var/spool/gputally}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
      volumes:
        - {name: spool, emptyDir: {}}
        - {name: pod-resources, hostPath: {path: /var/lib/kubelet/pod-resources, type: Directory}}
{{- end }}
