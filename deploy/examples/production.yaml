# A cautious start for a production cluster. kube-system, Rollkeeper's own namespace, CoreDNS and
# CSI pods are excluded whatever you write here.
apiVersion: autoapply.io/v1alpha1
kind: AutoApplyConfig
metadata:
  name: production
spec:
  excludeNamespaces:
    - kube-public
    - kube-node-lease
    - cert-manager
    # These reload their config themselves.
    - ingress-nginx
    - traefik
    - monitoring
    # These deliver the fix when something goes wrong.
    - flux-system
    - argocd
  excludePods:
    # The control plane
    - ^(kube-(apiserver|controller-manager|scheduler|proxy)|etcd)-
    # The pod network
    - ^(calico|cilium|aws-node|kube-flannel|weave-net|canal)-
    # Jobs that run under another controller
    - -job-
