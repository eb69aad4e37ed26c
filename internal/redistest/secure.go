package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// The only user of a server made by StartSecure.
const (
	User     = "cache"
	Password = "pa55/w@rd"
)

// StartSecure runs a server that speaks only TLS, wants a client certificate, and knows only User, with the given
// ACL rules. Its URL holds all that a client needs.
func StartSecure(rules ...string) (*Server, error) {
	return start(func(s *Server) (err error) {
		if s.certs, err = newCertificates(s.dir); err != nil {
			return err
		}
		s.user = url.UserPassword(User, Password)
		s.args = append(s.dataArgs("--tls-port"), "--port", "0",
			"--tls-cert-file", s.certs.cert, "--tls-key-file", s.certs.key, "--tls-ca-cert-file", s.certs.cert,
			"--user", "default", "off", "--user", User, "on", ">"+Password)
		s.args = append(s.args, rules...)
		return nil
	})
}

// certificates is one self-signed certificate that serves as authority, server and client.
type certificates struct {
	cert, key string // files
	client    *tls.Config
}

func newCertificates(dir string) (*certificates, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "redistest"
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	pair, pairErr := tls.X509KeyPair(certPEM, keyPEM)

	c := &certificates{
		cert: filepath.Join(dir, "cert.pem"), key: filepath.Join(dir, "key.pem"),
		client: &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}},
	}
	c.client.RootCAs.AppendCertsFromPEM(certPEM)
	return c, errors.Join(certErr, keyErr, pairErr,
		os.WriteFile(c.cert, certPEM, 0o600), os.WriteFile(c.key, keyPEM, 0o600))
}

func (c *certificates) query() string {
	return url.Values{"tls_ca": {c.cert}, "tls_cert": {c.cert}, "tls_key": {c.key}}.Encode()
}
