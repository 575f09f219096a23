apiVersion: v2
name: stallwatch
description: A pair of stallwatch services, either of which can carry the pager alone
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
