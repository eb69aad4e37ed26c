package origin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

var errBrokenUpload = errors.New("the request's body could not be read")

// upload is a request's body. It ends the request if the server stops reading for as long as the timeout. The clock
// stands still while it waits for the client, so a slow upload is not cut.
type upload struct {
	body    io.ReadCloser
	sent    *atomic.Bool
	timeout time.Duration
	clock   *time.Timer
	stopped atomic.Bool
	cancel  context.CancelCauseFunc
}

// start returns the context to send the request with. After an answer, see endWith.
func (u *upload) start(ctx context.Context) context.Context {
	ctx, u.cancel = context.WithCancelCause(ctx)
	u.clock = time.AfterFunc(u.timeout, func() {
		if !u.stopped.Load() {
			u.cancel(context.DeadlineExceeded)
		}
	})
	u.clock.Stop() // connecting has a timeout of its own
	return ctx
}

// endWith ends the upload's context when the answer, which is read under it, is closed. Until then its parent, which
// may live as long as the process, holds on to it and to the whole request.
func (u *upload) endWith(resp *http.Response) {
	if resp.StatusCode == http.StatusSwitchingProtocols {
		u.cancel(nil) // the connection is the caller's now
		return
	}
	resp.Body = answerBody{resp.Body, u.cancel}
}

type answerBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b answerBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func (u *upload) Read(b []byte) (int, error) {
	u.clock.Stop()
	n, err := u.body.Read(b)
	switch {
	case u.stopped.Load():
	case err != nil && !errors.Is(err, io.EOF):
		u.cancel(fmt.Errorf("%w: %w", errBrokenUpload, err))
	default:
		u.clock.Reset(u.timeout)
	}
	return n, err
}

// Close leaves the body open if the request was not sent, for the next server.
func (u *upload) Close() error {
	if !u.sent.Load() {
		return nil
	}
	return u.body.Close()
}

// stopClock is called once the head of the answer is in. The upload may go on beside the answer.
func (u *upload) stopClock() {
	u.stopped.Store(true)
	u.clock.Stop()
}
