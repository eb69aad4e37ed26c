package outbox

import (
	"context"
	"embed"
	"strconv"

	"github.com/redis/go-redis/v9"

	"forecache/store/conn"
)

//go:embed lua
var sources embed.FS

// Every change to the queue is one script. lua/common.lua describes the keys.
var (
	checkScript  = load("check")
	putScript    = load("put")
	claimScript  = load("claim")
	renewScript  = load("renew")
	settleScript = load("settle")
	statsScript  = load("stats")
	listScript   = load("list")
	retryScript  = load("retry")
	dropScript   = load("drop")
)

func load(name string) *redis.Script {
	var source []byte
	for _, file := range []string{"common", name} {
		text, err := sources.ReadFile("lua/" + file + ".lua")
		if err != nil {
			panic(err)
		}
		source = append(source, text...)
	}
	return redis.NewScript(string(source))
}

func keysOf(c *conn.Conn) []string {
	var keys []string
	for _, name := range []string{"writes", "waiting", "dead", "lines", "due", "claims", "tries", "totals"} {
		keys = append(keys, c.Key("{outbox}", name))
	}
	return keys
}

// run runs a script. Its error is the returned command's.
func (o *Outbox) run(ctx context.Context, script *redis.Script, args ...any) *redis.Cmd {
	cmd := redis.NewCmd(ctx)
	if o == nil {
		cmd.SetErr(ErrNoRedis)
		return cmd
	}
	err := o.conn.Do(ctx, func(ctx context.Context, client redis.UniversalClient) error {
		cmd = script.Run(ctx, client, o.keys, args...)
		return cmd.Err()
	})
	cmd.SetErr(err)
	return cmd
}

// number reads a number that one of the scripts wrote.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
