//go:build !linux

package drive

import (
	"errors"
	"time"
)

var errNotLinux = errors.New("the load driver needs Linux")

// Driver needs Linux.
type Driver struct{}

// Open fails.
func Open(Options) (*Driver, error) { return nil, errNotLinux }

// Run fails.
func (*Driver) Run(Source, time.Duration, float64) (Result, error) { return Result{}, errNotLinux }

// Close does nothing.
func (*Driver) Close() {}

// FileLimit is zero.
func FileLimit() int { return 0 }
