# What `gputally reclaim --kubernetes` needs besides kubernetes-rights.yml. A RoleBinding gives it
# for one namespace, and a ClusterRoleBinding for all.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gputally-reclaim
rules:
  # A dry run needs these two.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments/scale, replicasets/scale, statefulsets/scale]
    verbs: [patch]
  # To suspend them.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
