package app

import (
	"context"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"

	"forecache/bloom"
)

// Run is the life of an instance that has the process to itself. It reloads on each signal, and shuts down when ctx
// ends or a listener fails.
func (i *Instance) Run(ctx context.Context, reloads <-chan os.Signal) (err error) {
	limitMemory(i.started.Memory, i.log)
	defer keepBudget(i.started.Memory, i.proxy.BytesInFiles)()
	for err == nil && ctx.Err() == nil {
		select {
		case <-reloads:
			_, _ = i.Reload() // it logs how it went
		case err = <-i.failed:
		case <-ctx.Done():
		}
	}

	i.log.Info("shutting down", zap.Int("connections", i.public.Connections()))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), i.started.ShutdownTimeout)
	defer cancel()
	if i.Shutdown(ctx) != nil {
		i.log.Warn("cut the requests that outlasted shutdown_timeout",
			zap.Duration("timeout", i.started.ShutdownTimeout))
	}
	return err
}

// AwaitGuards waits, for at most limit, until every strict guard has loaded its source.
func (i *Instance) AwaitGuards(ctx context.Context, limit time.Duration) {
	for deadline := time.Now().Add(limit); !i.guardsLoaded() && ctx.Err() == nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}

func (i *Instance) guardsLoaded() bool {
	return !slices.ContainsFunc(i.proxy.Guards().Status(), func(s bloom.Status) bool { return s.WorksAs != s.Mode })
}
