# For a worker with --report-health. See docs/flux.md. Merge this spec into each Kustomization that holds ConfigMaps.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
spec:
  wait: true
  # It has to cover the longest rollout.
  timeout: 15m
  # Flux takes the first of the three that is true.
  healthCheckExprs:
    - apiVersion: v1
      kind: ConfigMap
      # A verdict is expected, and there is no final one on the present values. It is about those if it is of a later
      # second, and no key has been removed since.
      inProgress: >-
        [has(metadata.annotations) ? metadata.annotations : {}].exists(notes,
        [has(metadata.managedFields) ? metadata.managedFields : []].exists(entries,
        [entries.filter(entry, entry.manager == 'rollkeeper-undo' ||
          has(entry.fieldsV1) && ('f:data' in entry.fieldsV1 || 'f:binaryData' in entry.fieldsV1))].exists(writers,
          ('autoapply.io/report-health' in notes && notes['autoapply.io/report-health'] in ['true', 'false']
            ? notes['autoapply.io/report-health'] == 'true'
            : entries.exists(entry, entry.manager == 'rollkeeper-health'))
          && !(
            'autoapply.io/health' in notes && notes['autoapply.io/health'] in ['Healthy', 'Degraded']
            && entries.exists(ours, ours.manager == 'rollkeeper-health' && has(ours.time)
              && writers.all(writer, !has(writer.time) || writer.time < ours.time))
            && 'autoapply.io/health-keys' in notes && notes['autoapply.io/health-keys'] == writers.map(writer, string(
              ('f:data' in writer.fieldsV1 ? size(writer.fieldsV1['f:data']) : 0) +
              ('f:binaryData' in writer.fieldsV1 ? size(writer.fieldsV1['f:binaryData']) : 0))).join(',')
          ))))
      failed: >-
        has(metadata.managedFields) && metadata.managedFields.exists(entry, entry.manager == 'rollkeeper-health')
        && has(metadata.annotations) && 'autoapply.io/health' in metadata.annotations
        && metadata.annotations['autoapply.io/health'] == 'Degraded'
        && !('autoapply.io/report-health' in metadata.annotations
          && metadata.annotations['autoapply.io/report-health'] == 'false')
      current: 'true'
