# For ingress-nginx. The controller watches the certificate of its admission webhook, so a renewal need not drop
# connections. What you add to its pods, such as variables or ModSecurity rules, still restarts them.
#
# Its own ConfigMap needs no entry: it is read from the API server, and no pod refers to it.
apiVersion: autoapply.io/v1alpha1
kind: AutoApplyConfig
metadata:
  name: ingress-nginx
spec:
  ignoreSources:
    - selector:
        matchLabels: { app.kubernetes.io/name: ingress-nginx }
      sources: [secret/*-admission]
