apiVersion: v2
name: trainyard
description: A self-hosted platform for distributed training
type: application
version: 0.1.0
# ValidatingAdmissionPolicy, which confines the server, is stable from 1.30.
kubeVersion: ">=1.30.0-0"
