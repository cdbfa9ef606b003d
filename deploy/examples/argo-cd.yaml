# For Argo CD. It takes up known hosts, repository certificates and GPG keys while it runs, and `argocd cert add`
# and `argocd gpg add` edit them often. Parameters in argocd-cmd-params-cm, the password of Redis and the
# certificates between its components still restart the pods that read them.
apiVersion: autoapply.io/v1alpha1
kind: AutoApplyConfig
metadata:
  name: argo-cd
spec:
  ignoreSources:
    - selector:
        matchLabels: { app.kubernetes.io/part-of: argocd }
      sources:
        - configmap/argocd-ssh-known-hosts-cm
        - configmap/argocd-tls-certs-cm
        - configmap/argocd-gpg-keys-cm
