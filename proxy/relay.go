package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"forecache/policy"
	"forecache/store"
)

const relayBuffer = 32 << 10

// relayFetched relays an answer that was fetched for the cache and could not be stored. Unless the fetch was
// verbatim, the origin has not seen the client's conditions.
func (x *exchange) relayFetched(res result) {
	resp := res.response
	modified := func() string { return resp.Header.Get("Last-Modified") }
	if !res.verbatim && x.plan.NotModified(resp.StatusCode, resp.Header.Get("Etag"), modified) {
		resp.StatusCode, resp.Trailer = http.StatusNotModified, nil
		maps.DeleteFunc(resp.Header, func(name string, _ []string) bool { return store.DescribesBody(name) })
	}
	x.relayDetached(resp)
}

// relayDetached relays an answer to a call that the client's leaving does not cancel.
func (x *exchange) relayDetached(resp *http.Response) {
	body := resp.Body
	defer context.AfterFunc(x.ctx, func() { body.Close() })()
	x.relay(resp)
}

// relay passes the origin's answer to the client as it arrives, and closes it.
func (x *exchange) relay(resp *http.Response) {
	defer resp.Body.Close()
	header := x.w.Header()
	x.relayHeader(resp, header)
	if x.event.Status = resp.StatusCode; resp.StatusCode == http.StatusSwitchingProtocols {
		x.tunnel(resp)
		return
	}
	x.w.WriteHeader(resp.StatusCode)
	if x.request.Method == http.MethodHead || hasNoBody(resp.StatusCode) {
		return
	}
	if err := x.copyBody(resp); err != nil {
		// The only way to tell the client that the body is not whole: the server cuts the connection, or the stream.
		panic(http.ErrAbortHandler)
	}
	for name, values := range resp.Trailer {
		header[http.TrailerPrefix+name] = values
	}
}

func (x *exchange) relayHeader(resp *http.Response, header http.Header) {
	outcome := x.event.Outcome
	cacheControl := x.plan.ClientCacheControl(resp.StatusCode, resp.Header, outcome.Reason)
	header["Content-Type"] = nil // or net/http would guess one where the origin gave none
	for name, values := range resp.Header {
		if policy.HoldsLinks(name) {
			for i, value := range values {
				values[i] = x.plan.Relink(name, value)
			}
		}
		if !policy.Overruled(name, cacheControl) {
			header[name] = values
		}
	}
	if cacheControl != "" {
		header.Set("Cache-Control", cacheControl)
	}
	if len(resp.Trailer) > 0 {
		header.Set("Trailer", strings.Join(slices.Sorted(maps.Keys(resp.Trailer)), ", "))
		delete(header, "Content-Length") // HTTP/1.1 has trailers only after chunks
	}
	if x.proxy.options.EchoRequestID {
		header.Set(requestIDHeader, cmp.Or(header.Get(requestIDHeader), x.requestID()))
	}
	header["Cache-Status"] = append(header["Cache-Status"], outcome.String())
}

// copyBody flushes whatever it has before it waits for more. The last piece goes out with the end of the answer.
func (x *exchange) copyBody(resp *http.Response) error {
	buffer := x.proxy.relayBuffers.Get().(*[relayBuffer]byte)
	defer x.proxy.relayBuffers.Put(buffer)
	control := http.NewResponseController(x.w)
	for flush := resp.ContentLength < 0; ; flush = true {
		if flush {
			if err := control.Flush(); err != nil {
				return err
			}
		}
		n, err := resp.Body.Read(buffer[:])
		if n > 0 {
			if _, err := x.w.Write(buffer[:n]); err != nil {
				return err
			}
			x.event.Bytes += int64(n)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// tunnel joins the client's connection to the origin's, after the origin has agreed to switch protocols.
func (x *exchange) tunnel(resp *http.Response) {
	server, switched := resp.Body.(io.ReadWriteCloser)
	if !switched || !policy.Lists(x.plan.Upgrade(), resp.Header.Get("Upgrade")) {
		clear(x.w.Header())
		x.refuse(policy.OriginFailed)
		return
	}
	head := http.Response{StatusCode: resp.StatusCode, ProtoMajor: 1, ProtoMinor: 1, Header: x.w.Header()}
	client, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer client.Close()
	if head.Write(buffered) != nil || buffered.Flush() != nil {
		return
	}

	upstreamEnded := make(chan struct{})
	go func() {
		defer close(upstreamEnded)
		_, err := io.Copy(server, buffered)
		if half, ok := server.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			server.Close()
		}
	}()
	x.event.Bytes, _ = io.Copy(client, server)
	client.Close()
	server.Close()
	<-upstreamEnded
}
