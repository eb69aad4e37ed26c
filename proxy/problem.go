package proxy

import (
	"net/http"
	"time"

	"forecache/policy"
	"forecache/proxy/lane"
	"forecache/store/blob"
)

// statusClientGone stands in the log for a client that left first, as it does in nginx's.
const statusClientGone = 499

// refuse answers with the proxy's own error.
func (x *exchange) refuse(reason policy.Reason) { x.refuseBecause(reason, "") }

// refuseBecause is refuse with a detail in place of the reason's meaning. It must be the proxy's own words.
func (x *exchange) refuseBecause(reason policy.Reason, detail string) {
	var a lane.Answer
	x.composeProblem(reason, detail, &a)
	x.send(&a)
}

// composeProblem makes an RFC 9457 answer. It holds nothing of the request, or of the origin's address.
func (x *exchange) composeProblem(reason policy.Reason, detail string, a *lane.Answer) {
	status, result := problemOf(reason)
	outcome := &x.event.Outcome
	if outcome.Result, outcome.Reason = result, reason; result == policy.Refused {
		outcome.Forward = ""
	}

	a.Status, a.Head, a.Body = status, policy.ProblemHead, x.proxy.problems[reason]
	if detail != "" {
		a.Body = problemBody(reason, detail)
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		a.Fields = append(a.Fields, "Retry-After: 1\r\n"...)
	}
	x.completeOwn(a)
}

// completeOwn is complete for an answer that the origin had no part in.
func (x *exchange) completeOwn(a *lane.Answer) {
	if site := x.plan.Request.Header.Get("Origin"); site != "" {
		a.Fields = append(a.Fields, x.route.grants.lines(site)...)
	}
	a.Fields = endLine(time.Unix(0, int64(x.now)).UTC().AppendFormat(append(a.Fields, "Date: "...), http.TimeFormat))
	x.complete(a)
}

func problemOf(reason policy.Reason) (status int, result policy.Result) {
	switch reason {
	case policy.UnknownID:
		return http.StatusNotFound, policy.Refused
	case policy.ProbeLimit:
		return http.StatusTooManyRequests, policy.Refused
	case policy.NotCached:
		return http.StatusGatewayTimeout, policy.Refused
	case policy.URLTooLong:
		return http.StatusRequestURITooLong, policy.Refused
	case policy.BadRequest, policy.AmbiguousPath:
		return http.StatusBadRequest, policy.Refused
	case policy.WriteTooLarge:
		return http.StatusRequestEntityTooLarge, policy.Refused
	case policy.Loop:
		return http.StatusLoopDetected, policy.Refused
	case policy.TooManyWaiters, policy.QueueRefused, policy.BodiesBusy:
		return http.StatusServiceUnavailable, policy.Refused
	case policy.OriginBusy, policy.OriginDown:
		return http.StatusServiceUnavailable, policy.Failed
	case policy.OriginTimeout:
		return http.StatusGatewayTimeout, policy.Failed
	case policy.ClientGone:
		return statusClientGone, policy.Failed
	}
	return http.StatusBadGateway, policy.Failed
}

// problemBodies renders each reason's body once, since a flood of made-up IDs asks for one at the rate of hits.
func problemBodies() (bodies [policy.Reasons]blob.Blob) {
	for reason := range policy.Reason(policy.Reasons) {
		bodies[reason] = problemBody(reason, reason.Meaning())
	}
	return bodies
}

func problemBody(reason policy.Reason, detail string) blob.Blob {
	status, _ := problemOf(reason)
	return blob.Of(policy.NewProblem(status, reason, detail).Body())
}
