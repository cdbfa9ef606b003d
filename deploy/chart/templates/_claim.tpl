{{/*
The class and size of the bundled Temporal's claim, and how much of it may be used. A claim that exists cannot change
its class or shrink, and grows only where its class allows that. A claim of a new name would lose the data.
*/}}
{{- define "rollkeeper.claim" -}}
{{- $wanted := .Values.temporal.bundled }}
{{- $claim := dict "storageClassName" $wanted.storageClassName "storage" $wanted.storage "usable" $wanted.storage }}
{{- with lookup "v1" "PersistentVolumeClaim" .Release.Namespace "rollkeeper-temporal" }}
{{- $size := .spec.resources.requests.storage }}
{{- $canGrow := false }}
{{- if .spec.storageClassName }}
{{- $_ := set $claim "storageClassName" .spec.storageClassName }}
{{- $class := lookup "storage.k8s.io/v1" "StorageClass" "" .spec.storageClassName }}
{{- $canGrow = and $class.allowVolumeExpansion (eq .status.phase "Bound") }}
{{- end }}
{{- $growth := subf (include "rollkeeper.bytes" $wanted.storage) (include "rollkeeper.bytes" $size) }}
{{- if lt $growth 0.0 }}
{{- $_ := set $claim "storage" $size }}
{{- else if and (gt $growth 0.0) (not $canGrow) }}
{{- $_ := mergeOverwrite $claim (dict "storage" $size "usable" $size) }}
{{- end }}
{{- end }}
{{- toYaml $claim }}
{{- end }}

{{- define "rollkeeper.bytes" -}}
{{- $units := dict "m" 0.001 "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- mulf (regexFind "^[0-9.]+" .) (get $units (regexFind "[A-Za-z]*$" .)) }}
{{- end }}
