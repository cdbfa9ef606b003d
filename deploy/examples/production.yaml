# A cautious start for a production cluster. kube-system, Rollkeeper's own namespace, CoreDNS and
# CSI pods are excluded whatever you write here. Apply the policies beside this one for kube-prometheus,
# Argo CD and ingress-nginx.
apiVersion: autoapply.io/v1alpha1
kind: AutoApplyConfig
metadata:
  name: production
spec:
  # Neither another policy nor an annotation can switch the canary off.
  canary: true
  enforce: [canary]
  # A bad edit is undone. That needs the chart's rollback.enabled.
  rollback: Auto
  excludeNamespaces:
    - kube-public
    - kube-node-lease
    - cert-manager
    # It reloads its config itself.
    - traefik
    # It delivers the fix when something goes wrong.
    - flux-system
  excludePods:
    # The control plane
    - ^(kube-(apiserver|controller-manager|scheduler|proxy)|etcd)-
    # The pod network
    - ^(calico|cilium|aws-node|kube-flannel|weave-net|canal)-
    # Jobs that run under another controller
    - -job-
---
# New pods get the last config that passed, and a bad edit is withdrawn with no write to its source. That needs the
# chart's versionedConfig.enabled. Give each namespace of your apps this label.
apiVersion: v1
kind: Namespace
metadata:
  name: default
  labels:
    autoapply.io/versioned-config: 'true'
