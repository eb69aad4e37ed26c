//go:build !linux

package blob

import (
	"errors"
	"os"
)

func descriptorLimit() int64               { return 0 }
func createInRAM([]byte) (*os.File, error) { return nil, errors.ErrUnsupported }
