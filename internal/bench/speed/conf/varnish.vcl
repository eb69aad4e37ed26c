vcl 4.1;

backend origin { .host = "{{.Origin}}"; }

sub vcl_recv {
    if (req.url ~ "^/pass/" || req.method == "PUT") { return (pass); }
    return (hash);
}

sub vcl_hash {
    hash_data(req.url);
{{- if .PerUser}}
    hash_data(req.http.Authorization);
{{- end}}
    return (lookup);
}
