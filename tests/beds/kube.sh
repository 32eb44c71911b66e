#!/usr/bin/env bash
# A real Kubernetes control plane on loopback: etcd, kube-apiserver,
# kube-scheduler and kube-controller-manager, with two fake nodes of four GPUs.
# There is no kubelet: a test sets pod status and finishes deletions itself.
#
#   kube.sh up DIR     start it; then use KUBECONFIG=DIR/kubeconfig, or
#                      https://127.0.0.1:18043 with DIR/ca.crt and DIR/token
#   kube.sh down DIR   stop it
#
# On PATH: etcd, openssl, curl, kubectl and the three kube-* servers
# (conda-forge: kubernetes-server, kubernetes-client).
set -euo pipefail

[[ $# == 2 && $1 =~ ^(up|down)$ ]] || { echo "usage: $0 up|down DIR" >&2; exit 2; }
dir=$(realpath -m "$2")
export KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$dir/cache
api_port=18043
etcd_url=http://127.0.0.1:18079
peer_url=http://127.0.0.1:18080

# The start time tells our process from a later one that reuses its pid.
started_at() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" {print $20}'; }
alive() { [[ $(started_at "$1") == "$2" ]]; }

spawn() {
  setsid "${@:2}" </dev/null >"$dir/$1.log" 2>&1 &
  echo "$! $(started_at $!) $1" >>"$dir/pids"
}

await() {
  local deadline=$((SECONDS + 60)) said pid since name
  until said=$("$@" 2>&1); do
    while read -r pid since name; do
      alive "$pid" "$since" || { tail -n 5 "$dir/$name.log" >&2; return 1; }
    done <"$dir/pids"
    ((SECONDS < deadline)) || { echo "timed out: $*: $said" >&2; return 1; }
    sleep 0.2
  done
}

down() {
  [[ -f $dir/pids ]] || return 0
  tac "$dir/pids" | while read -r pid since _; do
    for signal in TERM KILL; do
      if alive "$pid" "$since"; then kill -"$signal" "$pid"; fi
      for _ in {1..30}; do alive "$pid" "$since" || break; sleep 0.1; done
    done
  done
  rm "$dir/pids"
}

credentials() (
  umask 077
  cd "$dir"
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=kube-bed \
    -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out ca.crt 2>/dev/null
  [[ -f accounts.key ]] || openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
  openssl rand -hex 16 >token
  echo "$(<token),admin,admin,system:masters" >tokens.csv
  cat >kubeconfig <<YAML
apiVersion: v1
kind: Config
current-context: bed
clusters: [{name: bed, cluster: {server: "https://127.0.0.1:$api_port", certificate-authority: ca.crt}}]
users: [{name: admin, user: {token: "$(<token)"}}]
contexts: [{name: bed, context: {cluster: bed, user: admin}}]
YAML
)

add_node() {
  local resources='{cpu: "32", memory: 256Gi, pods: "110", nvidia.com/gpu: "4"}'
  kubectl apply -f - >/dev/null <<YAML
apiVersion: v1
kind: Node
metadata:
  name: $1
  labels: {kubernetes.io/hostname: $1, nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}
status:
  addresses: [{type: InternalIP, address: 127.0.0.1}]
  capacity: $resources
  allocatable: $resources
  conditions: [{type: Ready, status: "True", reason: KubeletReady}]
YAML
}

up() {
  [[ ! -f $dir/pids ]] || { echo "already up: $dir" >&2; exit 1; }
  mkdir -p "$dir"
  trap down EXIT
  credentials
  spawn etcd etcd --data-dir="$dir/etcd" --listen-client-urls=$etcd_url --advertise-client-urls=$etcd_url \
    --listen-peer-urls=$peer_url --initial-advertise-peer-urls=$peer_url --initial-cluster=default=$peer_url \
    --heartbeat-interval=20 --election-timeout=200
  await curl -fsS --noproxy '*' $etcd_url/health

  # TaintNodesByCondition would mark the fake nodes not-ready for good.
  # With WatchList and Debian's etcd, a watch that names no resourceVersion fails.
  spawn apiserver kube-apiserver --etcd-servers=$etcd_url --bind-address=127.0.0.1 --secure-port=$api_port \
    --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=127.1.0.0/24 \
    --tls-cert-file="$dir/ca.crt" --tls-private-key-file="$dir/server.key" \
    --client-ca-file="$dir/ca.crt" \
    --token-auth-file="$dir/tokens.csv" --authorization-mode=RBAC --service-account-issuer=kube-bed \
    --service-account-key-file="$dir/accounts.key" --service-account-signing-key-file="$dir/accounts.key" \
    --allow-privileged --disable-admission-plugins=TaintNodesByCondition --feature-gates=WatchList=false
  await kubectl get --raw /readyz

  local client=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0)
  spawn scheduler kube-scheduler "${client[@]}"
  # No node-lifecycle controller: it would evict from nodes that send no heartbeat.
  spawn controllers kube-controller-manager "${client[@]}" \
    --controllers=serviceaccount,namespace,garbagecollector,job,deployment,replicaset,statefulset,cronjob,resourcequota,disruption
  add_node gpu01
  add_node gpu02
  await kubectl get serviceaccount default
  trap - EXIT
}

"$1"
