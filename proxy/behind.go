package proxy

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"slices"

	"forecache/policy"
	"forecache/proxy/lane"
	"forecache/store"
	"forecache/store/outbox"
)

// The headers by which an origin can tell a write that it has seen before, or one that has been overtaken.
const (
	idempotencyHeader = "Idempotency-Key"
	sequenceHeader    = "Forecache-Sequence"
)

// queue answers a write with 202 once Redis holds it. Nothing is purged until it is delivered: see behind_deliver.go.
func (x *exchange) queue() {
	body, reserved, refusal := x.readQueuedBody()
	defer x.proxy.buffers.free(reserved)
	if refusal != policy.NoReason {
		x.refuse(refusal)
		return
	}

	key := cmp.Or(x.request.Header.Get(idempotencyHeader), rand.Text())
	id, err := x.proxy.options.Outbox.Put(x.ctx, x.plan.PathName(), x.queuedRequest(key, body))
	if err != nil {
		cause, _ := errors.AsType[outbox.Refusal](err)
		x.refuseBecause(policy.QueueRefused, "The write was not accepted: "+string(cause)+".")
		return
	}
	x.event.Outcome = policy.Outcome{Result: policy.Queued, Reason: policy.WriteBehind}
	a := lane.Answer{Status: http.StatusAccepted, Head: "Cache-Control: no-store\r\n"}
	a.Fields = store.AppendLine(store.AppendLine(nil, idempotencyHeader, key), sequenceHeader, id.String())
	x.completeOwn(&a)
	x.send(&a)
}

// readQueuedBody reads the whole body. A large one takes room in the buffers, which the caller frees.
func (x *exchange) readQueuedBody() (body []byte, reserved int64, refusal policy.Reason) {
	if x.r.ContentLength > outbox.MaxBody {
		return nil, 0, policy.WriteTooLarge
	}
	read := bytes.NewBuffer(x.request.Body) // receive may have read some
	_, err := io.CopyN(read, x.r.Body, smallBody)
	if err == nil {
		if !x.proxy.buffers.reserve(outbox.MaxBody, true) {
			return nil, 0, policy.QueueBusy
		}
		reserved = outbox.MaxBody
		_, err = io.CopyN(read, x.r.Body, outbox.MaxBody+1-int64(read.Len()))
	}
	switch {
	case read.Len() > outbox.MaxBody:
		refusal = policy.WriteTooLarge
	case !errors.Is(err, io.EOF):
		refusal = policy.BadRequest
	}
	return read.Bytes(), reserved, refusal
}

// queuedRequest is the client's request, with what must stay the same on every attempt to deliver it.
func (x *exchange) queuedRequest(key string, body []byte) *policy.Request {
	write := x.request
	write.Body, write.HasBody = body, len(body) > 0
	write.Header = slices.DeleteFunc(slices.Clone(write.Header), func(f policy.Field) bool {
		// Proxy-Authorization would never be forwarded, and must not lie in Redis.
		return slices.Contains([]string{"Proxy-Authorization", "Expect", idempotencyHeader, requestIDHeader}, f.Name)
	})
	write.Header = append(write.Header,
		policy.Field{Name: idempotencyHeader, Value: key}, policy.Field{Name: requestIDHeader, Value: x.requestID()})
	return &write
}
