package outbox

import (
	"bytes"
	"errors"
	"net/netip"
	"os"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"forecache/policy"
)

const sampleSecret = "the secret of the samples"

func sampleWrite() *policy.Request {
	return &policy.Request{
		Method: "PUT", Target: "/prefs/7?v=%2F", Host: "api.example.com",
		Peer: netip.MustParseAddr("192.0.2.1"), TLS: true,
		Header: policy.Fields{
			{Name: "Content-Type", Value: "application/json"},
			{Name: "Idempotency-Key", Value: "k1"},
			{Name: "X-Latin", Value: "caf\xe9"},
		},
		HasBody: true, Body: []byte(`{"theme":"dark"}`),
	}
}

// The samples were written by the first release. They must never be regenerated: a new version gets new files.
func TestSamplesOfEveryVersionAreRead(t *testing.T) {
	for _, file := range []string{"testdata/v1-clear.bin", "testdata/v1-sealed.bin"} {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := newCodec(sampleSecret).decode(data); !reflect.DeepEqual(got, sampleWrite()) {
			t.Errorf("%s: got %+v, %v", file, got, err)
		}
	}
}

func TestAnyWriteSurvivesTheQueue(t *testing.T) {
	text := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	rapid.Check(t, func(t *rapid.T) {
		body := text.Draw(t, "body")
		write := &policy.Request{Method: text.Draw(t, "method"), Target: text.Draw(t, "target"), HasBody: body != ""}
		write.Body = []byte(body)
		for _, value := range rapid.SliceOf(text).Draw(t, "values") {
			write.Header = append(write.Header, policy.Field{Name: "X-Any", Value: value})
		}
		c := newCodec(rapid.SampledFrom([]string{"", "secret"}).Draw(t, "secret"))
		data, _ := c.encode(write)
		if got, err := c.decode(data); !reflect.DeepEqual(got, write) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestCredentialsAreSealedOrRefused(t *testing.T) {
	for _, name := range []string{"Authorization", "Cookie", "X-Api-Key"} {
		write := &policy.Request{Header: policy.Fields{{Name: name, Value: "hunter2"}}}
		if _, err := newCodec("").encode(write); !errors.Is(err, ErrNoSecret) {
			t.Errorf("%s without a secret: %v", name, err)
		}
		data, err := newCodec("one").encode(write)
		if err != nil || bytes.Contains(data, []byte("hunter2")) {
			t.Errorf("%s with a secret: %q, %v", name, data, err)
		}
		for _, secret := range []string{"", "another"} {
			if _, err := newCodec(secret).decode(data); !errors.Is(err, errOtherSecret) {
				t.Errorf("read with the secret %q: %v", secret, err)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	plain, _ := codec{}.encode(sampleWrite())
	f.Add(plain)
	f.Add([]byte{version + 1})
	f.Add([]byte{version, sealed})
	f.Add([]byte{version, inClear, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1})
	c := newCodec(sampleSecret)
	f.Fuzz(func(t *testing.T, data []byte) {
		write, err := c.decode(data)
		if err != nil {
			return
		}
		again, _ := c.encode(write)
		if got, err := c.decode(again); !reflect.DeepEqual(got, write) {
			t.Errorf("%+v came back as %+v, %v", write, got, err)
		}
	})
}
