{{/*
Every template begins with this. `helm upgrade --reuse-values` puts the old release's values in place of values.yaml,
so those that are new would be missing. No template can read values.yaml, and so defaults.json is a copy of it.
*/}}
{{- define "rollkeeper.defaults" -}}
{{- include "rollkeeper.fill" (list .Values (.Files.Get "defaults.json" | fromJson)) }}
{{- end }}

{{/* `merge` would also replace a value that is false or empty. */}}
{{- define "rollkeeper.fill" -}}
{{- $values := first . }}
{{- range $key, $default := last . }}
{{- if has $key (list "resources" "policyReaders") }}
{{- /* Helm removes a value that is set to null, and of these that means "none". */}}
{{- else if not (hasKey $values $key) }}
{{- $_ := set $values $key $default }}
{{- else if and (kindIs "map" $default) (kindIs "map" (get $values $key)) }}
{{- include "rollkeeper.fill" (list (get $values $key) $default) }}
{{- end }}
{{- end }}
{{- end }}
