package admin

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"forecache/policy"
)

// maxHeaders is far more than a client sends.
const maxHeaders = 256

// Question is a request to explain, written as it would be for curl.
type Question struct {
	URL      string   `json:"url"`                 // a path with its query, or an http URL
	Method   string   `json:"method,omitempty"`    // GET, or POST if there is a body
	Headers  []string `json:"headers,omitempty"`   // each "Name: value"; "Name:" removes a default
	Body     string   `json:"body,omitempty"`      // for a route with post_reads
	ClientIP string   `json:"client_ip,omitempty"` // the address that connects to the proxy; 127.0.0.1
}

func questionInQuery(_ http.ResponseWriter, r *http.Request) (Question, error) {
	query, err := readQuery(r, "url", "method", "header", "body", "client_ip")
	return Question{
		URL: query.Get("url"), Method: query.Get("method"), Headers: query["header"],
		Body: query.Get("body"), ClientIP: query.Get("client_ip"),
	}, err
}

// request returns what the proxy would get from curl. Its default headers matter, since they are in the key: without
// them, explain would call a miss what curl has just had as a hit.
func (q Question) request() (*policy.Request, error) {
	r := &policy.Request{Method: strings.ToUpper(cmp.Or(q.Method, http.MethodGet))}
	defaults := policy.Fields{{Name: "Accept", Value: "*/*"}}
	if q.Body != "" {
		r.Method = strings.ToUpper(cmp.Or(q.Method, http.MethodPost))
		r.HasBody, r.Body = true, []byte(q.Body)
		defaults = append(defaults, policy.Field{Name: "Content-Type", Value: "application/x-www-form-urlencoded"})
	}
	if !httpguts.ValidHeaderFieldName(r.Method) { // both are tokens
		return nil, badRequest("%.64q is not a method", q.Method)
	}
	var err error
	if r.Peer, err = netip.ParseAddr(cmp.Or(q.ClientIP, "127.0.0.1")); err != nil {
		return nil, badRequest("the client's address %.64q is not an IP address", q.ClientIP)
	}
	if err := setTarget(r, strings.TrimSpace(q.URL)); err != nil {
		return nil, err
	}
	return r, setHeader(r, q.Headers, defaults)
}

// setTarget keeps the path and query as they are spelled, since the key does.
func setTarget(r *policy.Request, reference string) error {
	reference, _, _ = strings.Cut(reference, "#")
	if strings.ContainsFunc(reference, func(c rune) bool { return c <= ' ' || c == 0x7f }) {
		return badRequest("the URL has a space or a control character; write a space as %%20")
	}
	if strings.HasPrefix(reference, "/") {
		r.Target = reference
		return nil
	}
	scheme, rest, _ := strings.Cut(reference, "://")
	end := strings.IndexAny(rest+"/", "/?")
	server, err := url.Parse(scheme + "://" + rest[:end])
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return badRequest("the URL must be a path such as /products/7, or start with http:// or https://")
	}
	if server.User != nil {
		return badRequest("the URL has a user name; give an Authorization header instead")
	}
	r.Host, r.TLS, r.Target = server.Host, server.Scheme == "https", "/"+strings.TrimPrefix(rest[end:], "/")
	return nil
}

// setHeader's errors do not quote a line, which may be a credential.
func setHeader(r *policy.Request, lines []string, defaults policy.Fields) error {
	if len(lines) > maxHeaders {
		return badRequest("there are more than %d headers", maxHeaders)
	}
	for i, line := range lines {
		name, value, found := strings.Cut(line, ":")
		name, value = http.CanonicalHeaderKey(name), strings.Trim(value, " \t\r\n")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return badRequest(`header %d is not one line of the form "Name: value"`, i+1)
		}
		defaults = slices.DeleteFunc(defaults, func(f policy.Field) bool { return f.Name == name })
		switch {
		case name == "Host":
			r.Host = value
		case value != "":
			r.Header = append(r.Header, policy.Field{Name: name, Value: value})
		}
	}
	r.Header = append(r.Header, defaults...)
	return nil
}
