origin: http://{{.Origin}}
memory: {{.MemoryMiB}}MiB
{{- if .Redis}}
redis: {url: "redis://{{.Redis}}"}
{{- end}}
{{- if .Certificate}}
tls: {cert: "{{.Certificate}}", key: "{{.Key}}"}
{{- end}}
{{- if .AccessLog}}
log: {access: true}
{{- end}}
routes:
  - {path: /pass/*, cache: false}
{{- range .Routes}}
  - {path: "/items{{.}}/{id}", ttl: 1h{{if $.PerUser}}, credentials: per_user{{end}}}
{{- end}}
