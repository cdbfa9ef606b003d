# For a worker with --report-health. See docs/argo-cd.md. Merge it into Argo CD's own ConfigMap, and do not apply it:
#
#   kubectl patch configmap argocd-cm -n argocd --patch-file deploy/gitops/argocd-cm.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.ConfigMap: |
    local annotations = obj.metadata.annotations or {}
    local function count(fields)
      local total = 0
      for _ in pairs(fields or {}) do total = total + 1 end
      return total
    end

    local reportedAt, writtenAt, keys = nil, "", {}
    for _, entry in ipairs(obj.metadata.managedFields or {}) do
      local fields, time = entry.fieldsV1 or {}, entry.time or ""
      if entry.manager == "rollkeeper-health" then
        reportedAt = time
      elseif entry.manager == "rollkeeper-undo" or fields["f:data"] or fields["f:binaryData"] then
        if time > writtenAt then writtenAt = time end
        table.insert(keys, tostring(count(fields["f:data"]) + count(fields["f:binaryData"])))
      end
    end

    local asked = annotations["autoapply.io/report-health"]
    if asked == "false" or (reportedAt == nil and asked ~= "true") then
      return { status = "Healthy" }
    end

    -- A verdict is about the present values if it is of a later second, and no key has been removed since.
    local verdict = annotations["autoapply.io/health"]
    if verdict == nil or (reportedAt or "") <= writtenAt or annotations["autoapply.io/health-keys"] ~= table.concat(keys, ",") then
      return {
        status = "Progressing",
        message = "Waiting for Rollkeeper to judge the latest edit. If that lasts, no worker runs with --report-health.",
      }
    end

    -- Only a Healthy resource lets a sync go on to its next wave.
    local statuses = { Healthy = "Healthy", AwaitingDeploy = "Healthy", Degraded = "Degraded" }
    return { status = statuses[verdict] or "Progressing", message = annotations["autoapply.io/health-message"] }

  # Rollkeeper raises minReadySeconds while an update brings new config, and self-heal would lower it at once.
  resource.customizations.ignoreDifferences.apps_Deployment: |
    jsonPointers:
      - /spec/minReadySeconds
  resource.customizations.ignoreDifferences.apps_StatefulSet: |
    jsonPointers:
      - /spec/minReadySeconds
  resource.customizations.ignoreDifferences.apps_DaemonSet: |
    jsonPointers:
      - /spec/minReadySeconds
