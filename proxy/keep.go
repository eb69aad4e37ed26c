package proxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"forecache/policy"
	"forecache/proxy/origin"
	"forecache/store"
)

// A body that is slow to arrive may be a document or a feed, and only time tells which. If it is not whole after its
// patience, the leader starts to get it as it arrives, while the fetch goes on collecting it. If it is not whole after
// its limit either, it is a stream, and those who wait for it fetch their own.
const (
	sizedPatience   = time.Second            // for a document of known length; the limit is the origin's timeout
	unsizedPatience = 200 * time.Millisecond // for one of unknown length; likewise
	recordsPatience = 20 * time.Millisecond
	recordsLimit    = 250 * time.Millisecond // unless the length is known
)

// keep reads the body and makes the record.
func (f *fetch) keep(rep *reply) result {
	if rep.confirmed != nil {
		return f.stored(rep, rep.confirmed.Bodies())
	}
	s := newSpool(rep.Response, f.plan.Route.MaxBody, f.proxy.buffers)
	defer s.release()
	streaming := f.collect(rep, s)

	body, err := s.collected()
	reason := unstorable(err)
	if err == nil {
		body, reason, err = f.inspect(rep, body)
	}
	switch {
	case reason != policy.NoReason && streaming:
		return result{Ending: store.Ending{Kind: store.Unshareable, Reason: reason}, status: rep.status}
	case reason != policy.NoReason:
		rep.Body = s.follow()
		return rep.unstored(store.Unshareable, reason)
	case errors.Is(err, errStalled):
		return failed(policy.OriginTimeout)
	case err != nil:
		return failed(origin.Cause(err))
	}

	compressible := rep.Header["Content-Encoding"] == nil && !policy.ForbidsTransform(rep.Header) &&
		policy.Compressible(rep.Header.Get("Content-Type"))
	return f.stored(rep, f.compressed(store.NewBodies(body, compressible)))
}

// compressed adds the codings that are sure to be needed, so that a hot record's clients never wait for one. Any other
// is made when a client first asks for it.
func (f *fetch) compressed(bodies *store.Bodies) *store.Bodies {
	for c := range policy.Coding(policy.Codings) {
		forRedis := c == policy.Zstd && f.proxy.options.Conn != nil
		inUse := f.seen != nil && f.seen.Kind == store.Answer && f.seen.Bodies().Has(c)
		if forRedis || inUse || c == f.plan.Asks.Coding() {
			bodies = f.proxy.store.With(bodies, c)
		}
	}
	return bodies
}

// collect waits until the spool has the body or has given up, and reports whether the leader is already reading it.
func (f *fetch) collect(rep *reply, s *spool) (streaming bool) {
	patience, limit := f.patience(rep)
	if s.wait(patience) {
		return false
	}
	if streaming = patience < limit && (rep.verbatim || !f.plan.Asks.Range); streaming {
		live := *rep.Response
		live.Header, live.Body = rep.Header.Clone(), s.follow()
		res := rep.unstored(store.Unshareable, policy.Streamed)
		res.response = &live
		f.leader.offer(res)
	}
	switch {
	case s.wait(limit - patience):
	case s.silence() > limit/2 && (rep.ContentLength >= 0 || patience == limit):
		s.abort(errStalled)
	default:
		s.giveUp(errEndless)
	}
	return streaming
}

func (f *fetch) patience(rep *reply) (patience, limit time.Duration) {
	limit = f.plan.Route.Origin.Timeout
	switch sized := rep.ContentLength >= 0; {
	case policy.FlowOf(rep.Header.Get("Content-Type")) == policy.Records:
		if patience = recordsPatience; !sized {
			limit = recordsLimit
		}
	case f.held != nil: // it was a document last time, and if it fails now the leader can have that copy
		patience = limit
	case sized:
		patience = sizedPatience
	default:
		patience = unsizedPatience
	}
	return min(patience, limit), limit
}

func unstorable(err error) policy.Reason {
	switch {
	case errors.Is(err, store.ErrTooLarge):
		return policy.TooLarge
	case errors.Is(err, errNoRoom):
		return policy.BuffersFull
	case errors.Is(err, errEndless):
		return policy.Streamed
	}
	return policy.NoReason
}

// inspect returns the plain body, or says why a body that has arrived cannot be stored.
func (f *fetch) inspect(rep *reply, body []byte) (plain []byte, refusal policy.Reason, err error) {
	if len(rep.Trailer) > 0 {
		return nil, policy.HasTrailers, nil
	}
	coding, known := policy.ParseCoding(strings.Join(rep.Header["Content-Encoding"], ","))
	switch {
	case !known:
		return body, policy.NoReason, nil // sent though nobody asked for it, so it is what the origin gives everyone
	case coding != policy.Identity && policy.ForbidsTransform(rep.Header):
		if rep.verbatim {
			return nil, policy.FixedCoding, nil // it may be for this client's Accept-Encoding alone
		}
		return body, policy.NoReason, nil
	}
	if plain, err = store.Expand(body, coding, f.plan.Route.MaxBody); err != nil {
		return nil, unstorable(err), err
	}
	if endsByClosing(rep.Response) && isCutJSON(rep.Header, plain) {
		return nil, policy.NoReason, io.ErrUnexpectedEOF
	}
	if refusal = f.plan.JudgeBody(plain); refusal == policy.NoReason {
		delete(rep.Header, "Content-Encoding")
	}
	return plain, refusal, nil
}

// endsByClosing reports whether the answer has no framing, so that a cut looks just like its end.
func endsByClosing(resp *http.Response) bool {
	return resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0
}

func isCutJSON(header http.Header, body []byte) bool {
	contentType := header.Get("Content-Type")
	return strings.Contains(contentType, "json") && policy.FlowOf(contentType) == policy.Document &&
		!json.Valid(bytes.TrimPrefix(body, []byte("\ufeff")))
}

// stored makes the record of a whole answer.
func (f *fetch) stored(rep *reply, bodies *store.Bodies) result {
	now := time.Now()
	r := &store.Record{
		Kind: store.Answer, Public: rep.terms.Public, Status: rep.StatusCode,
		Freshness: rep.terms.Freshness(f.requested, now, rand.Float64()),
		Names:     f.plan.RecordNames(rep.StatusCode, rep.Header),
		Head:      f.head(rep, bodies, now),
	}
	r.Stamp.Began = f.began
	r.SetBodies(bodies)
	key := f.plan.AppendVariant(bytes.Clone(f.plan.Key), rep.terms.Vary)
	return result{status: rep.status, record: r, key: string(key), vary: rep.terms.Vary}
}

func (f *fetch) head(rep *reply, bodies *store.Bodies, now time.Time) store.Head {
	header, added := rep.Header, http.Header{}
	delete(header, "Age")
	delete(header, "Content-Length")
	if header.Get(requestIDHeader) == f.requestID {
		delete(header, requestIDHeader) // an echo, which is not true of the requests to come
	}
	if header["Date"] == nil {
		header.Set("Date", now.UTC().Format(http.TimeFormat))
	}
	if bodies.Vary() && !policy.Lists(strings.Join(header["Vary"], ","), "Accept-Encoding") {
		added.Set("Vary", strings.Join(append(header["Vary"], "Accept-Encoding"), ", "))
	}
	cacheControl := f.plan.ClientCacheControl(rep.StatusCode, header, policy.NoReason)
	if cacheControl != "" {
		added.Set("Cache-Control", cacheControl)
	}

	head := store.NewHead(header, func(name string) bool {
		return added[name] != nil || policy.HoldsLinks(name) || policy.Overruled(name, cacheControl)
	}, added)
	if head.ETag == "" && rep.StatusCode == http.StatusOK {
		head.ETag, head.OwnETag = policy.OwnETag(bodies.Plain().Bytes()), true
	}
	return head
}
