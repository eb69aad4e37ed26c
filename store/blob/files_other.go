//go:build !linux

package blob

import "os"

func descriptorLimit() int64      { return 0 }
func createInRAM([]byte) *os.File { return nil }
