package conn

import (
	"net/url"
	"reflect"
	"strings"
	"testing"
)

func TestURLs(t *testing.T) {
	ann, bob := login{"ann", "a/b"}, login{"bob", "c"}
	for raw, want := range map[string]target{
		"redis://cache":                {addrs: []string{"cache:6379"}},
		"REDIS://[::1]:7000/3":         {addrs: []string{"[::1]:7000"}, db: 3},
		"valkey://cache/?db=2":         {addrs: []string{"cache:6379"}, db: 2},
		"unix:///run/redis.sock?db=1":  {addrs: []string{"/run/redis.sock"}, db: 1},
		"redis://a:1?addr=b:2&addr=c":  {addrs: []string{"a:1", "b:2", "c:6379"}},
		"redis://ann:a%2Fb@a:1":        {addrs: []string{"a:1"}, login: ann, seedLogin: ann},
		"redis://a:1?master_name=shop": {addrs: []string{"a:1"}, master: "shop"},

		"redis://a:1?username=bob&password=c": {
			addrs: []string{"a:1"}, login: bob, seedLogin: bob,
		},
		"redis://ann:a%2Fb@a:1?username=bob&password=c": {
			addrs: []string{"a:1"}, login: bob, seedLogin: ann,
		},
		"redis://ann:a%2Fb@a:1?sentinel_username=bob&sentinel_password=c": {
			addrs: []string{"a:1"}, login: ann, seedLogin: bob,
		},
	} {
		if got, err := parseURL(raw); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v; want %+v", raw, got, err, want)
		}
	}
}

func TestBadURLsNameTheCauseAndNoSecret(t *testing.T) {
	for raw, want := range map[string]string{
		"cache:6379":                        "must start with redis://",
		"http://:hunter2@cache":             "must start with redis://",
		"redis://":                          "no valid host",
		"redis://cache:99999":               "no valid host",
		"redis://a:1,b:2":                   "?addr=",
		"redis://cache/-1":                  "database is not a number",
		"redis://ann:12/hunter2@cache":      "percent-encode",
		"redis://ann:hunter2/@cache":        "percent-encode",
		"redis://ann:12#hunter2@cache":      "percent-encode",
		"redis://ann:12?hunter2@cache":      "percent-encode",
		"redis://ann:hunter2%@cache":        "percent-encode",
		"redis://cache?pool_size=1":         "not one of addr,",
		"redis://cache?tls_ca=ca.pem":       "rediss://",
		"rediss://cache?tls_ca=missing.pem": "missing.pem",
		"rediss://cache?tls_ca=url.go":      "no PEM certificate",
		"rediss://cache?tls_cert=url.go":    "tls_key",
		"rediss://cache?skip_verify=maybe":  "true or false",
		"unix://redis.sock":                 "absolute path",
	} {
		err := ValidateURL(raw)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v; want an error with %q and without the password", raw, err, want)
		}
	}
}

func FuzzPasswords(f *testing.F) {
	for _, seed := range []string{"", "/", "1?db=", "@", "#", "%zz", "1/2@x?"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, start string) {
		password := start + "hunter2"
		if err := ValidateURL("redis://ann:" + password + "@cache"); err != nil &&
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes the password: %v", err)
		}
		got, err := parseURL("redis://" + url.UserPassword("ann", password).String() + "@cache")
		if err != nil || got.login.password != password {
			t.Errorf("an encoded password is read as %q, %v", got.login.password, err)
		}
	})
}
