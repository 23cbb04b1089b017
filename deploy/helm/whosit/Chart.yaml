apiVersion: v2
name: whosit
description: Gives every Slurm pod the directory's users and groups, with stock images
type: application
version: 0.1.0
appVersion: 0.1.0
# The first with native sidecars on by default.
kubeVersion: ">=1.29.0-0"
