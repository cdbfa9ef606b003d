# For kube-prometheus. Grafana polls its dashboards, so they restart nothing. Its grafana.ini, its data sources and
# the adapter's config are read once, and still do.
#
# Prometheus, Alertmanager and the blackbox exporter need no entry: their reloader sidecars are recognised.
apiVersion: autoapply.io/v1alpha1
kind: AutoApplyConfig
metadata:
  name: kube-prometheus
spec:
  ignoreSources:
    - selector:
        matchLabels: { app.kubernetes.io/name: grafana, app.kubernetes.io/part-of: kube-prometheus }
      sources: [configmap/grafana-dashboard-*]
