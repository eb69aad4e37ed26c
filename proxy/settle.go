package proxy

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"forecache/policy"
	"forecache/store"
)

const (
	// unsharedFor is how long it is remembered that a key's answers cannot be shared.
	unsharedFor = 2 * time.Minute
	// admittedFor is how long a caller reads a shared route's entries after the origin last accepted it.
	admittedFor = time.Minute
	// variantsOutlast is how much longer than a variant the note that leads to it is kept, which spares most fetches
	// the writing of that note.
	variantsOutlast = time.Hour
)

// settle puts what a fetch has learned into both tiers, and ends its lease. Redis comes before the waiters, so that
// whoever has been answered finds the record on every instance.
func (f *fetch) settle(res result) result {
	var underKey *store.Record
	switch res.Kind {
	case store.Stored:
		underKey = f.publish(res)
	case store.Unshareable:
		underKey = f.mark(res)
	case store.Failed:
		res.stale = f.held
		if res.Reason != policy.ClientGone && f.forOthers(res).Kind == store.Failed {
			f.backOff()
		}
	}
	f.proxy.store.Finish(f.lease, f.key, underKey, f.forFleet(res))
	if f.plan.Sharing == policy.AmongCallers {
		f.admit(res.status)
	}
	if !f.requested.IsZero() {
		f.route.observer.Fetched(&Fetch{
			Plan: f.plan, Cause: f.cause, Status: res.status, Elapsed: time.Since(f.requested),
			Stored: res.Kind == store.Stored, Reason: res.Reason,
		})
	}
	return res
}

// forOthers is the part of a result that holds for those who waited. An error that the origin gave one caller's
// credentials says nothing of another's.
func (f *fetch) forOthers(res result) result {
	res.response = nil
	if res.Kind == store.Failed && res.status != 0 && f.plan.Sharing == policy.PublicOnly {
		res.Ending = store.Ending{Kind: store.Unshareable, Reason: policy.HasCredentials}
	}
	return res
}

// forFleet is what other instances are told. Where the trouble was this instance's own, such as its shutdown or its
// queue, one of them takes over.
func (f *fetch) forFleet(res result) store.Ending {
	if res.Reason == policy.ClientGone || res.Reason == policy.OriginBusy || res.Reason == policy.OriginDown {
		return store.Ending{}
	}
	return f.forOthers(res).Ending
}

func (f *fetch) backOff() {
	if f.held != nil {
		f.held.RefreshFailed(policy.At(time.Now()))
	}
}

// publish stores a record, with the note that leads to it if it is a variant. It returns what is left to be written
// to Redis under the fetch's own key, together with the end of its lease.
func (f *fetch) publish(res result) (underKey *store.Record) {
	r, s := res.record, f.proxy.store
	// A record that must be revalidated each time is confirmed once a request, which is too often to tell Redis.
	local := !r.Reusable() && res.status == http.StatusNotModified
	put := func(key []byte, r *store.Record) {
		s.Put(string(key), r)
		if string(key) == f.key && !local {
			underKey = r
		} else if !local {
			s.Save(string(key), r)
		}
	}
	for _, key := range [...][]byte{f.plan.OpenKey(), f.plan.Key} {
		if key == nil {
			continue
		}
		put(f.plan.AppendVariant(bytes.Clone(key), res.vary), r)
		if known := s.Get(key); len(res.vary) > 0 && (string(key) == f.key || !leadsTo(known, res.vary, r)) {
			note := f.note(store.Variants, r.Until.Add(variantsOutlast))
			note.Vary = res.vary
			put(key, note)
		}
	}
	return underKey
}

func leadsTo(note *store.Record, vary policy.Vary, r *store.Record) bool {
	return note != nil && note.Kind == store.Variants && slices.Equal(note.Vary, vary) && note.Until >= r.Until
}

// mark notes that the key's answers cannot be shared, which also ends the record that was there. It returns the note
// if Redis needs it.
func (f *fetch) mark(res result) *store.Record {
	now := policy.At(time.Now())
	switch sharing := f.plan.Sharing; {
	case res.Reason == policy.BuffersFull, res.Reason == policy.UncachedMethod,
		res.response != nil && policy.AboutRequest(res.response.StatusCode): // not a 304 that confirmed the record
		return nil // the cause is not in the entry, and the next request may well fill it
	case sharing == policy.PublicOnly || sharing == policy.AmongCallers:
		// What one caller is told must not end, or mark, what the others share.
		if f.held != nil || f.unadmitted || res.status >= http.StatusBadRequest {
			return nil
		}
	}
	if old := f.proxy.store.Get([]byte(f.key)); f.alone && old != nil && old.Kind == store.Unshared &&
		old.Until.Sub(now) > unsharedFor/2 {
		return nil
	}
	note := f.note(store.Unshared, now.Add(unsharedFor))
	note.Reason, note.Status = res.Reason, res.status
	if !policy.IsSuccess(res.status) { // a write may put an end to an error, but seldom makes a private answer public
		note.Names = f.plan.RecordNames(res.status, nil)
	}
	f.proxy.store.Put(f.key, note)
	return note
}

// admit notes whether the origin accepts the caller.
func (f *fetch) admit(status int) {
	expiry := policy.At(f.requested)
	switch {
	case policy.IsSuccess(status):
		expiry = policy.At(time.Now()).Add(admittedFor)
	case f.unadmitted || !isDenial(status):
		return
	}
	note := f.note(store.Admission, policy.At(time.Now()).Add(admittedFor))
	note.Expiry, note.Names = expiry, []policy.Name{f.plan.Route.Name()}
	key := string(f.plan.AppendAdmissionKey(nil))
	f.proxy.store.Put(key, note)
	f.proxy.store.Save(key, note)
}

func (f *fetch) note(kind store.Kind, until policy.Instant) *store.Record {
	r := &store.Record{Kind: kind, Freshness: policy.Freshness{Requested: policy.At(f.requested), Until: until}}
	r.Stamp.Began = f.began
	return r
}
