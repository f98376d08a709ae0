{{/* The settings file. */}}
{{- define "decant.settings" -}}
{{- $settings := .Values.settings | default dict -}}
{{- if or $settings.listen $settings.data -}}
  {{- fail "The chart sets listen and data itself. Use service.port and persistence." -}}
{{- end -}}
{{- if dig "oidc" "client_secret" "" $settings -}}
  {{- include "decant.refuseSecret" "oidc.client_secret" -}}
{{- end -}}
{{- /* Whoever knows the address of a chat's webhook can post there. */ -}}
{{- range $table, $keys := dict "webhooks" (list "secret" "url") "scrapers" (list "token") -}}
  {{- range $name, $entry := get $settings $table | default dict -}}
    {{- range $key := $keys -}}
      {{- if get ($entry | default dict) $key -}}
        {{- include "decant.refuseSecret" (printf "%s.%s.%s" $table $name $key) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $name, $cluster := $settings.clusters -}}
  {{- if list $cluster.controllers $cluster.broker $cluster.zookeeper | toJson | contains "@" -}}
    {{- fail (printf "An address in settings.clusters.%s has a login, which would be in a ConfigMap. Use user and secret_env." $name) -}}
  {{- end -}}
{{- end -}}
{{- /* Listening beyond loopback turns sign-in on, and only then is a probe's Host, the pod's IP, admitted. */ -}}
{{- /* The data is a level below the volume's root, so that Decant makes it, and for itself alone. */ -}}
{{- merge (dict "listen" "0.0.0.0:7878" "data" "/var/lib/decant/data") $settings | toToml -}}
{{- end -}}

{{- define "decant.refuseSecret" -}}
{{- $variable := . | replace "." "__" | replace "-" "_" | upper -}}
{{- fail (printf "settings.%s would be in a ConfigMap. Refer to a Secret with secretEnv.DECANT_%s." . $variable) -}}
{{- end -}}
