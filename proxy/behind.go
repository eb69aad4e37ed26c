package proxy

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"

	"forecache/policy"
	"forecache/proxy/lane"
	"forecache/store/outbox"
)

// The headers by which an origin can tell a write that it has seen before, or one that has been overtaken.
const (
	idempotencyHeader = "Idempotency-Key"
	sequenceHeader    = "Forecache-Sequence"
)

// queue answers a write with 202 once Redis holds it. Nothing is purged until it is delivered: see behind_deliver.go.
func (x *exchange) queue() {
	// Even a body that is declared too large is read to the limit: a client that is still sending when the connection
	// closes sees a reset, and not the 413.
	refusal := x.readBody(outbox.MaxBody)
	if len(x.request.Body) > outbox.MaxBody {
		refusal = policy.WriteTooLarge
	}
	if refusal != policy.NoReason {
		x.refuse(refusal)
		return
	}

	key := cmp.Or(x.request.Header.Get(idempotencyHeader), rand.Text())
	id, err := x.proxy.options.Outbox.Put(x.ctx, x.plan.PathName(), x.queuedRequest(key))
	if err != nil {
		cause, _ := errors.AsType[outbox.Refusal](err)
		x.refuseBecause(policy.QueueRefused, "The write was not accepted: "+string(cause)+".")
		return
	}
	x.event.Outcome = policy.Outcome{Result: policy.Queued, Reason: policy.WriteBehind}
	a := lane.Answer{Status: http.StatusAccepted, Head: "Cache-Control: no-store\r\n"}
	a.Fields = policy.AppendLine(policy.AppendLine(nil, idempotencyHeader, key), sequenceHeader, id.String())
	x.completeOwn(&a)
	x.send(&a)
}

// queuedRequest is the client's request, with what must stay the same on every attempt to deliver it.
func (x *exchange) queuedRequest(key string) *policy.Request {
	write := x.request
	write.HasBody = len(write.Body) > 0
	write.Header = slices.DeleteFunc(slices.Clone(write.Header), func(f policy.Field) bool {
		// Proxy-Authorization would never be forwarded, and must not lie in Redis.
		return slices.Contains([]string{"Proxy-Authorization", "Expect", idempotencyHeader, requestIDHeader}, f.Name)
	})
	write.Header = append(write.Header,
		policy.Field{Name: idempotencyHeader, Value: key}, policy.Field{Name: requestIDHeader, Value: x.requestID()})
	return &write
}
