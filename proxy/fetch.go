package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"forecache/bloom"
	"forecache/policy"
	"forecache/proxy/origin"
	"forecache/store"
	"forecache/store/journal"
)

// fetch is one call to the origin for a read. It goes through ask, keep if the answer may be stored, and settle.
type fetch struct {
	proxy     *Proxy
	route     *route
	plan      *policy.Plan
	requestID string
	cause     policy.Reason
	leader    *leader

	key        string // what it is for: the plan's key, or the variant that vary selects
	vary       policy.Vary
	seen       *store.Record // what the request found there, of any kind, purged or not
	held       *store.Record // the same if it is an answer that has not been hard-purged
	unadmitted bool          // see entry
	alone      bool          // nobody else waits for it

	ticket    *bloom.Ticket
	lease     *store.Lease
	began     journal.Position
	requested time.Time
}

func (x *exchange) newFetch(plan *policy.Plan, e *entry, cause policy.Reason, lead *leader) *fetch {
	return &fetch{
		proxy: x.proxy, route: x.route, plan: plan, requestID: strings.Clone(x.requestID()), cause: cause, leader: lead,
		key: string(e.key), vary: e.vary, seen: e.record, held: e.answer(), unadmitted: e.unadmitted,
	}
}

// reply is an answer of the origin's whose body has not been read.
type reply struct {
	*http.Response
	terms     policy.Terms
	status    int           // as the origin sent it; a 304 has become the answer that it confirms
	confirmed *store.Record // by a 304
	verbatim  bool
}

// probe asks the guard's leave to call the origin.
func (f *fetch) probe(ctx context.Context) (refusal policy.Reason) {
	id, guarded := f.plan.GuardedID()
	if !guarded || f.held != nil && policy.IsSuccess(f.held.Status) {
		return policy.NoReason
	}
	f.ticket, refusal = f.route.probe(ctx, id)
	return refusal
}

// ask calls the origin and judges the head of its answer. It returns a reply if that may be stored, and otherwise
// the fetch's result.
func (f *fetch) ask(ctx context.Context) (*reply, result) {
	if f.alone {
		if refusal := f.probe(ctx); refusal != policy.NoReason {
			return nil, failed(refusal)
		}
	}
	// The position is taken first. A purge that the check in validators misses is then later, and ends the new record.
	f.began, f.requested = f.proxy.journal.Now(ctx), time.Now()
	validators := f.validators()
	rep := &reply{verbatim: f.alone && validators == nil}

	resp, err := f.send(ctx, validators, rep.verbatim) //nolint:bodyclose // whoever gets the reply or result does
	if err != nil {
		f.ticket.Done(0)
		return nil, failed(origin.Cause(err))
	}
	f.ticket.Done(resp.StatusCode)
	rep.Response, rep.status = resp, resp.StatusCode
	if f.plan.DropsCookies() {
		delete(resp.Header, "Set-Cookie")
	}
	if validators != nil && resp.StatusCode == http.StatusNotModified {
		rep.confirm(f.held)
	}

	rep.terms = f.plan.Judge(resp.StatusCode, resp.Header, time.Now())
	refusal := f.refusal(rep)
	switch {
	case isServerError(rep.status) && (refusal != policy.NoReason || servesIfError(f.plan, f.held, policy.At(time.Now()))):
		return nil, rep.unstored(store.Failed, policy.OriginFailed)
	case refusal != policy.NoReason:
		return nil, rep.unstored(store.Unshareable, refusal)
	}
	return rep, result{}
}

// validators returns the conditions under which the origin may confirm the held record, or nil.
func (f *fetch) validators() http.Header {
	r := f.held
	if r == nil || f.plan.IsPost() || !policy.IsSuccess(r.Status) {
		return nil
	}
	purged := f.proxy.journal.Check(&r.Stamp, r.Names)
	conditions := http.Header{}
	if r.Head.ETag != "" && !r.Head.OwnETag && purged != journal.HardPurged {
		conditions.Set("If-None-Match", r.Head.ETag)
	}
	// A date cannot tell two versions of the same second apart, and a purge says that there are two.
	if modified := r.Head.Get("Last-Modified"); modified != "" && purged == journal.Valid {
		conditions.Set("If-Modified-Since", modified)
	}
	if len(conditions) == 0 {
		return nil
	}
	return conditions
}

// send asks for the whole plain body, which can answer anyone. A verbatim request is the client's own instead, in
// the codings that the proxy can undo: the answer is most likely for that client alone.
func (f *fetch) send(ctx context.Context, validators http.Header, verbatim bool) (*http.Response, error) {
	req := f.proxy.outbound(f.plan, f.requestID)
	req.Header["Accept-Encoding"] = []string{policy.Identity.String()}
	delete(req.Header, "Expect")
	if verbatim {
		if f.plan.Asks.Accepts(policy.Gzip) && !f.plan.Asks.Range {
			req.Header["Accept-Encoding"][0] = policy.Gzip.String()
		}
	} else {
		askForWhole(req, f.plan, validators)
	}
	return f.route.roundTrip(ctx, req, f.leader)
}

func askForWhole(req *http.Request, plan *policy.Plan, validators http.Header) {
	if req.Method == http.MethodHead {
		req.Method = http.MethodGet
	}
	if plan.Asks.Range {
		delete(req.Header, "Range")
	}
	delete(req.Header, "If-Range")
	for _, name := range [...]string{"If-None-Match", "If-Modified-Since"} {
		if delete(req.Header, name); validators[name] != nil {
			req.Header[name] = validators[name]
		}
	}
}

// confirm turns a 304 into the answer that it confirms (RFC 9111, section 4.3.4).
func (rep *reply) confirm(held *store.Record) {
	header, body := held.Head.Origin(), held.Bodies().Plain().Bytes()
	policy.Freshen(header, rep.Header)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	rep.Body.Close()
	rep.StatusCode, rep.Header, rep.confirmed = held.Status, header, held
	rep.Body, rep.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
}

// refusal says why the answer cannot be stored, as far as its head tells.
func (f *fetch) refusal(rep *reply) policy.Reason {
	switch {
	case rep.terms.Refusal != policy.NoReason:
		return rep.terms.Refusal
	case rep.verbatim && f.plan.Request.Method == http.MethodHead:
		return policy.UncachedMethod
	case rep.ContentLength > f.plan.Route.MaxBody:
		return policy.TooLarge
	case len(rep.Trailer) > 0:
		return policy.HasTrailers
	case policy.FlowOf(rep.Header.Get("Content-Type")) == policy.Events:
		return policy.Streamed
	}
	return policy.NoReason
}

func (rep *reply) unstored(kind store.EndingKind, reason policy.Reason) result {
	return result{
		Ending: store.Ending{Kind: kind, Reason: reason},
		status: rep.status, response: rep.Response, verbatim: rep.verbatim,
	}
}
