# All that `gputally serve --kubernetes` reads. Bind it to the server's service account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gputally
rules:
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [list, watch]
  # Waits for quota.
  - apiGroups: [""]
    resources: [resourcequotas, events]
    verbs: [list, watch]
  # Cards that are given out by DRA.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceslices]
    verbs: [list, watch]
  # The Deployment or CronJob behind a pod.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
