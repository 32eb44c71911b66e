"""A real Kubernetes control plane. Its ports are fixed, so its tests share one group."""

import json
import os
import re
import subprocess
from datetime import datetime, timezone
from pathlib import Path

import pytest
from live import TOOLS, lacking, seconds_of, wait_until
from support import ROOT


@pytest.fixture(scope="session")
def bed(tmp_path_factory):
    if not (TOOLS / "bin" / "kube-apiserver").exists():
        lacking("Kubernetes is not installed, for lack of micromamba")
    folder = tmp_path_factory.mktemp("kubernetes")
    environment = dict(
        os.environ, PATH=f"{TOOLS / 'bin'}:{os.environ['PATH']}", no_proxy="127.0.0.1"
    )
    try:
        subprocess.run([ROOT / "tests/beds/kube.sh", "up", folder], check=True, env=environment)
        yield folder
    finally:
        subprocess.run([ROOT / "tests/beds/kube.sh", "down", folder], check=True)


class Cluster:
    """A namespace of its own, on nodes gpu01 and gpu02 of four cards each."""

    def __init__(self, bed, name):
        self.line = [
            TOOLS / "bin/kubectl",
            f"--kubeconfig={bed}/kubeconfig",
            f"--cache-dir={bed}/cache",
            "-n",
            name,
        ]
        self.name = name
        self("create", "namespace", name)
        wait_until(lambda: "default" in self("get", "serviceaccounts"))

    def __call__(self, *arguments, text=None):
        return subprocess.run(
            [*self.line, *arguments], input=text, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    def create(self, version, kind, name, labels=None, **fields):
        metadata = dict(name=name, labels=labels)
        self(
            "create",
            "-f-",
            text=json.dumps(dict(apiVersion=version, kind=kind, metadata=metadata, **fields)),
        )

    def node(self, name, capacity, **labels):
        resources = dict(cpu="8", pods="110", **capacity)
        labels = {f"nvidia.com/{key.replace('_', '.')}": value for key, value in labels.items()}
        status = dict(
            capacity=resources,
            allocatable=resources,
            conditions=[dict(type="Ready", status="True")],
        )
        self.create(
            "v1",
            "Node",
            name,
            dict(labels, test=self.name, **{"kubernetes.io/hostname": name}),
            status=status,
        )

    def pod(self, name, spec, labels=None):
        self.create("v1", "Pod", name, labels, spec=spec)

    def bound_at(self, name):
        path = '{.status.conditions[?(@.status=="True")].lastTransitionTime}'
        return seconds_of(wait_until(lambda: self("get", "pod", name, f"-ojsonpath={path}")))

    def finish(self, name):
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        ended = dict(
            name="main",
            image="x",
            imageID="",
            ready=False,
            restartCount=0,
            state=dict(terminated=dict(exitCode=0, finishedAt=now)),
        )
        patch = dict(status=dict(phase="Succeeded", containerStatuses=[ended]))
        self("patch", "pod", name, "--subresource=status", "-p", json.dumps(patch))
        return seconds_of(now)

    def delete(self, *what):
        self("delete", "--force", "--grace-period=0", "--wait=false", *what)


@pytest.fixture
def cluster(bed, request, monkeypatch):
    """The server gets only the rights that the manual lists."""
    made = Cluster(
        bed, re.sub("[^a-z]+", "-", request.node.name[5:35] + request.node.name[-12:]).strip("-")
    )
    made("apply", "-f", ROOT / "deploy" / "kubernetes-rights.yml")
    made("create", "serviceaccount", "gputally")
    made(
        "create",
        "clusterrolebinding",
        made.name,
        "--clusterrole=gputally",
        f"--serviceaccount={made.name}:gputally",
    )
    token = made("create", "token", "gputally").strip()
    Path("kubeconfig").write_text(
        re.sub('token: ".*"', f'token: "{token}"', (bed / "kubeconfig").read_text()).replace(
            "ca.crt", str(bed / "ca.crt")
        )
    )
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")
    yield made
    made.delete("deployments,cronjobs,jobs,pods", "--all")
    made.delete("nodes,resourceslices", "-l", f"test={made.name}")


def spec(gpus=1, resource="nvidia.com/gpu", on=None, container="main", **more):
    containers = [dict(name=container, image="x", resources=dict(limits={resource: gpus}))]
    return dict(containers=containers, nodeSelector=on and {"kubernetes.io/hostname": on}, **more)
