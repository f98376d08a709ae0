apiVersion: v2
name: decant
description: A web console that makes risky operations on Apache Pinot clusters safe
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
