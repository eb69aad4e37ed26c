package bloom

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"forecache/policy"
)

// pass lets time pass in a bubble, and the guard finish what it does then.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// inBubble runs a test against a strict guard that has read the shop, and reads it again every minute.
func inBubble(t *testing.T, s *shop, test func(*testing.T, *instance)) {
	synctest.Test(t, func(t *testing.T) {
		in := startLocal(t, s, strictGuard(time.Minute))
		pass(time.Second)
		test(t, in)
	})
}

func TestOnlyIDsThatNoOriginCouldMeanAreRefused(t *testing.T) {
	inBubble(t, &shop{ids: []string{"1", "café", "a/b", "%c3%a0-b"}}, func(t *testing.T, in *instance) {
		in.wantRefused(false, "1", "%31", "1/", "01", "1.json", "1-ann", "me", "me.json")
		in.wantRefused(false, "CAF%C3%89", "a%2Fb", "%C3%A0-b")
		in.wantRefused(true, "2", "2.json", "%2531", "a%252Fb")
		g := in.guards.byIndex[0]
		if n := testing.AllocsPerRun(10, func() { g.Check("Made-Up.json") }); n > 0 {
			t.Errorf("a refusal allocates %v times", n)
		}
	})
}

func TestDeletedIDsAreForgottenAfterTwoListingsAndPushedOnesNever(t *testing.T) {
	s := &shop{ids: []string{"1", "2"}}
	inBubble(t, s, func(_ *testing.T, in *instance) {
		in.create("3")
		in.push("unlisted")
		pass(time.Minute)
		s.remove("2")
		s.remove("3")
		pass(time.Minute)
		in.wantRefused(false, "2", "3")
		pass(time.Minute)
		in.wantRefused(true, "2", "3")
		in.wantRefused(false, "1", "unlisted")
	})
}

func TestARowThatPagingSkipsIsNotLost(t *testing.T) {
	s := &shop{ids: []string{"1", "2", "3", "4", "5"}, pageSize: 2}
	s.onPage = func(int) { s.remove("1") } // so the first reading skips 3
	inBubble(t, s, func(t *testing.T, in *instance) {
		in.wantRefused(false, "3")

		s.add("6")
		s.add("7")
		in.write(http.MethodPost, "/users")(answer(http.StatusNoContent, ""))
		s.change(func() { s.pageSize, s.onPage = 4, func(int) { s.remove("2") } }) // skips 6, which no listing has yet
		pass(2 * time.Second)
		in.wantRefused(false, "6")
		if pass(time.Minute); !in.isStrict() || s.timesListed() != 5 {
			t.Errorf("the source was read %d times, want twice, twice and once", s.timesListed())
		}
	})
}

func TestAFailingSourceIsNotInstalledNorHammered(t *testing.T) {
	s := &shop{ids: []string{"1"}}
	inBubble(t, s, func(t *testing.T, in *instance) {
		s.change(func() { s.broken, s.ids = true, []string{"2"} })
		pass(2 * time.Minute)
		in.wantRefused(false, "1")
		in.wantRefused(true, "made-up")

		pass(2 * time.Minute)
		if status := in.guards.Status()[0]; in.refuses("2") || status.Doubt != Overdue || status.SourceError == "" {
			t.Errorf("an old filter is still relied on: %+v", status)
		}
		if n := s.timesListed(); n > 30 {
			t.Errorf("the source was read %d times in four minutes", n)
		}
		s.change(func() { s.broken = false })
		pass(earlyRebuildEvery + time.Second)
		in.wantRefused(true, "made-up")
	})
}

func TestAReadWaitsForTheCreatesInFlight(t *testing.T) {
	inBubble(t, &shop{ids: []string{"1"}}, func(t *testing.T, in *instance) {
		finish := in.write(http.MethodPost, "/users")
		time.AfterFunc(createPatience/2, func() { finish(answer(http.StatusCreated, `{"id":2}`)) })
		go in.wantRefused(true, "3")
		in.wantRefused(false, "2")
		synctest.Wait()

		in.write(http.MethodPost, "/users") // its instance dies
		in.shop.add("4")
		in.wantRefused(false, "4")
		pass(40 * time.Second)
		in.wantRefused(false, "4")
		if !in.isStrict() {
			t.Error("a lost create left the guard in doubt for good")
		}
	})
}

func TestACreateMayCommitAfterItsTimeout(t *testing.T) {
	inBubble(t, &shop{ids: []string{"1"}}, func(_ *testing.T, in *instance) {
		in.write(http.MethodPost, "/users")(answer(http.StatusGatewayTimeout, ""))
		pass(lateCommit - time.Second)
		in.shop.add("2")
		pass(2 * time.Second)
		in.wantRefused(false, "2")
		in.wantRefused(true, "3")
	})
}

// neverListed returns more IDs than a view holds exactly.
func neverListed() []string {
	ids := make([]string, maxUnlisted+10)
	for i := range ids {
		ids[i] = "new" + strconv.Itoa(i)
	}
	return ids
}

func TestIDsThatAreNeverListedNeitherEndStrictnessNorGetLost(t *testing.T) {
	s, ids := &shop{ids: []string{"1"}}, neverListed()
	inBubble(t, s, func(t *testing.T, in *instance) {
		in.push(ids...)
		pass(3 * time.Minute)
		if status := in.guards.Status()[0]; !in.isStrict() || s.timesListed() > 4 || status.Learned > maxUnlisted {
			t.Errorf("the source was read %d times: %+v", s.timesListed(), status)
		}
		in.wantRefused(false, ids[0], ids[0]+".json", ids[maxUnlisted], ids[len(ids)-1])

		in.load(guarded{users: strictGuard(time.Hour)})
		pass(2 * time.Second)
		in.wantRefused(false, ids[0], ids[len(ids)-1])
		in.wantRefused(true, "made-up")
	})
}

func TestAChangedFileIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := strictGuard(time.Hour)
		guard.Source = &policy.IDSource{File: filepath.Join(t.TempDir(), "ids.txt"), Every: time.Hour}
		in := startLocal(t, nil, guard)
		for _, step := range []struct {
			content string
			strict  bool
		}{{"1\n", true}, {"1\n2\n", true}, {"", false}, {"1,Ann\n3,Ben\n", false}, {"1\n2\n3\n", true}} {
			if err := os.WriteFile(guard.Source.File, []byte(step.content), 0o600); err != nil {
				t.Fatal(err)
			}
			pass(tick)
			in.wantRefused(false, strconv.Itoa(min(max(len(step.content)/2, 1), 3)))
			pass(2 * time.Second)
			in.wantRefused(step.strict, "made-up")
		}
	})
}

func TestAReloadKeepsWhatIsKnown(t *testing.T) {
	s := &shop{ids: []string{"1"}}
	inBubble(t, s, func(t *testing.T, in *instance) {
		in.push("unlisted")
		nested := probeGuard()
		nested.Mode, nested.Param = policy.Strict, "user"
		in.load(guarded{users: strictGuard(time.Minute), "/users/{user}/orders/{id}": nested})
		shares := in.get("/users/1/orders/9", 0) == Proceed && in.get("/users/9/orders/1", 0) == NotFound
		if !shares || s.timesListed() != 1 {
			t.Errorf("the nested route does not share the filter, read %d times", s.timesListed())
		}

		finish, before := in.write(http.MethodPost, "/users"), *in
		changed := strictGuard(time.Minute)
		changed.Source.URL = "/users?all"
		s.add("2")
		in.load(guarded{users: changed})
		in.wantRefused(false, "2")
		pass(time.Second)
		finish(answer(http.StatusCreated, `{"id":3}`))
		in.wantRefused(false, "1", "2", "3", "unlisted")
		in.wantRefused(true, "4")
		before.wantRefused(false, "2", "3")
	})
}

func TestProbeLearnsAndNeverInventsA404(t *testing.T) {
	for name, source := range map[string]*policy.IDSource{"no source": nil, "source": strictGuard(time.Hour).Source} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := probeGuard()
				guard.Source = source
				in := startLocal(t, &shop{ids: []string{"listed"}}, guard)
				pass(time.Second)
				in.get("/users/read", http.StatusOK)
				in.get("/users/denied", http.StatusForbidden)
				in.create("created")

				verdicts := map[Verdict]int{}
				for i := range 100 {
					verdicts[in.get("/users/x"+strconv.Itoa(i), http.StatusNotFound)]++
				}
				if verdicts[Proceed] != guard.ProbesPerSecond+1 || verdicts[NotFound] > 0 {
					t.Errorf("the verdicts on made-up IDs are %v", verdicts)
				}
				want := map[string]bool{"read": true, "created": true, "denied": false, "listed": source != nil}
				for id, known := range want {
					if verdict := in.get("/users/"+id, http.StatusOK); (verdict == Proceed) != known {
						t.Errorf("the verdict on %s is %d", id, verdict)
					}
				}
			})
		})
	}
}

func TestValidate(t *testing.T) {
	sourceless, other := strictGuard(0), strictGuard(0)
	sourceless.Source, other.Source.URL = nil, "/other"
	for name, guards := range map[string]guarded{
		"strict with no source in its family": {users: sourceless, "/teams/{id}": strictGuard(0)},
		"two sources":                         {users: strictGuard(0), users + "/orders": other},
	} {
		if _, ok := errors.AsType[*policy.RouteError](Validate(routesOf(t, guards))); !ok {
			t.Errorf("%s: no error", name)
		}
	}
}

func BenchmarkRefusal(b *testing.B) {
	in := startLocal(b, &shop{ids: []string{"1"}}, strictGuard(time.Hour))
	g := in.guards.byIndex[0]
	for g.Check("2") != NotFound {
		time.Sleep(time.Millisecond)
	}
	for b.Loop() {
		g.Check("1234567")
	}
}
