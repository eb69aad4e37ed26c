package conn

import "testing"

func TestTheWorstEvictionPolicyStandsForACluster(t *testing.T) {
	policies := []string{"", "volatile-lfu", "volatile-lru", "noeviction", "allkeys-lru"}
	for i, worse := range policies {
		for _, better := range policies[:i] {
			a, b := info{"maxmemory_policy": worse}, info{"maxmemory_policy": better}
			for _, primaries := range [][]info{{a, b}, {b, a}} {
				if got := summarize(primaries).EvictionPolicy; got != worse {
					t.Errorf("%v: got %q, want %q", primaries, got, worse)
				}
			}
		}
	}
}
