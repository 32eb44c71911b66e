apiVersion: v2
name: gputally
description: Tells where every GPU-hour went
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
