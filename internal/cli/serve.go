package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"forecache/config"
	"forecache/internal/app"
)

type serveCmd struct{ serveFlags }

func (c serveCmd) Run(ctx context.Context, process Process) error {
	// Before anything slow, since a hangup that nobody listens for ends the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	opts := process.appOptions()
	opts.Load = func() (config.Settings, error) { return c.load(process) }
	settings, err := opts.Load()
	if err != nil {
		return err
	}
	instance, err := app.Start(settings, opts)
	if err != nil {
		return err
	}
	return instance.Run(ctx, hangups)
}

// appOptions sends access lines to standard output, and all other logs to standard error.
func (p Process) appOptions() app.Options {
	return app.Options{Log: p.Stderr, AccessLog: p.Stdout, Version: version()}
}
