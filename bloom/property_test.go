package bloom

import (
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// Clients create, push, delete and read at once, while a slow, paged and sometimes broken source is read again and
// again. An ID that exists must never be refused, from the moment that the origin has it.
func TestNoRealIDIsEverRefused(t *testing.T) {
	type step struct {
		Action string
		Pause  time.Duration
	}
	actions := []string{"create", "create unreadably", "put", "push", "delete", "break", "mend", "mend"}
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		pause := time.Duration(rapid.IntRange(0, 15).Draw(t, "pause")) * 100 * time.Millisecond
		return step{rapid.SampledFrom(actions).Draw(t, "action"), pause}
	}), 1, 8)

	rapid.Check(t, func(rt *rapid.T) {
		clients := rapid.SliceOfN(steps, 1, 4).Draw(rt, "clients")
		rapid.SyncTest(rt, func(rt *rapid.T) {
			s := &shop{ids: []string{"a", "b", "c", "d"}, pageSize: 3}
			s.onPage = func(int) { time.Sleep(250 * time.Millisecond) }
			in := startLocal(rt, s, strictGuard(time.Second))
			var all sync.WaitGroup
			var existing sync.Map
			check := func() {
				for id := range existing.Range {
					in.wantRefused(false, id.(string))
				}
			}
			for c, steps := range clients {
				all.Go(func() {
					for i, step := range steps {
						id := strconv.Itoa(100*c + i)
						in.act(step.Action, id, func() {
							existing.Store(id, true)
							all.Go(check)
							time.Sleep(step.Pause)
						})
						time.Sleep(step.Pause)
						check()
					}
				})
			}
			all.Wait()
			s.change(func() { s.broken = false })
			pass(time.Minute)
			check()
			if !in.isStrict() {
				rt.Errorf("the guard did not recover: %+v", in.guards.Status())
			}
		})
	})
}

// act calls exists when the ID has come to exist, which may be well before its write is answered.
func (in *instance) act(action, id string, exists func()) {
	create := func(method, target, body string) {
		finish := in.write(method, target)
		in.shop.add(id)
		exists()
		finish(answer(http.StatusCreated, body))
	}
	switch action {
	case "create":
		create(http.MethodPost, "/users", `{"id":`+id+`}`)
	case "create unreadably":
		create(http.MethodPost, "/users", "")
	case "put":
		create(http.MethodPut, "/users/"+id, "")
	case "push":
		in.push(id)
		exists()
	case "delete": // moves every row up, in one listing
		in.shop.remove("a")
	default:
		in.shop.change(func() { in.shop.broken = action == "break" })
	}
}
